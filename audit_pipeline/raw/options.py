"""What a user may say about the files of an import."""

from dataclasses import dataclass

import pycountry

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.readers.dates import DATE_ORDERS
from audit_pipeline.wording import quoted


@dataclass(frozen=True)
class ImportOptions:
    country: str | None = None
    """The country of audience shares that name none."""
    date_order: str | None = None

    def __post_init__(self) -> None:
        if self.country is not None:
            object.__setattr__(self, "country", country_code(self.country))
        if self.date_order not in (None, *DATE_ORDERS):
            raise AuditError(f"The date order {quoted(self.date_order)} is neither dmy nor mdy.")


def country_code(written: str) -> str:
    code = written.strip().upper()
    code = "GB" if code == "UK" else code
    # Kosovo's code is in use at Meta, and not in ISO 3166.
    if code != "XK" and pycountry.countries.get(alpha_2=code) is None:
        raise AuditError(f"{quoted(written)} is not a two-letter ISO country code, such as US or NL.")
    return code
