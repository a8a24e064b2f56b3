"""The Ad Library website's "Export CSV", for a caller that wants no other shape."""

from audit_pipeline.raw.readers.export import Export
from audit_pipeline.raw.readers.shapes import read_tables


def read_website_csv(data: bytes) -> Export | None:
    return next((export for export in read_tables(data, {}) if export.shape == "website_csv"), None)
