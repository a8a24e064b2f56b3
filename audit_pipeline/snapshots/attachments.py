"""Screenshots and other files that the user keeps with an ad, since the platform deletes the original."""

import gzip
import io
import quopri
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

import polars as pl

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.tokens import remove_plain_tokens, remove_tokens, without_tokens
from audit_pipeline.storage.files import sha256_bytes, sha256_file, sha256_json, write_atomically
from audit_pipeline.storage.ledger import Entry, append_entry, read_ledger
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.history import AD_ATTACHMENTS
from audit_pipeline.wording import quoted

LARGEST_ATTACHMENT = 512 * 2**20

_PATH = re.compile(r"attachments/[0-9a-f]{64}(\.[a-z0-9]{1,5})?")


@dataclass(frozen=True)
class Attachment:
    ad_id: str
    name: str
    sha256: str
    path: str
    bytes: int
    note: str | None
    at: str


def attachments(ledger: list[Entry]) -> list[Attachment]:
    """Each ad's files, as they were first attached."""
    found: dict[tuple[str, str], Attachment] = {}
    for entry in ledger:
        for file in entry["attached"] if entry["kind"] == "attachment" else ():
            if not _PATH.fullmatch(file["path"]):
                raise AuditError(f"The ledger puts an attachment at {quoted(file['path'])}, as adaudit never would.")
            told = (file["name"], file["sha256"], file["path"], file["bytes"], entry["note"], entry["at"])
            found.setdefault((entry["ad_id"], file["sha256"]), Attachment(entry["ad_id"], *told))
    return list(found.values())


def attach(study: Study, ad_id: str, paths: Sequence[Path], note: str | None = None) -> list[Entry]:
    """What the ledger says of each file that is new to the ad. One attached before only has its copy repaired."""
    for path in paths:
        if not path.is_file() or not 0 < path.stat().st_size <= LARGEST_ATTACHMENT:
            cause = "is no file" if not path.is_file() else f"is empty or over {LARGEST_ATTACHMENT // 2**20} MiB"
            raise AuditError(without_tokens(f"{path} {cause}. Nothing was attached."))
        if _hides_token(path.read_bytes()):
            cause = "holds an access token in an encoded or compressed form, from which it cannot be removed"
            raise AuditError(without_tokens(f"{path} {cause}. Save it as plain HTML, or attach a screenshot."))
    known = attachments(read_ledger(study))
    places = {item.sha256: item.path for item in known}
    stored = {file["sha256"]: file for file in (_store(study, path, places) for path in paths)}
    attached = {item.sha256 for item in known if item.ad_id == ad_id}
    if files := [file for sha256, file in stored.items() if sha256 not in attached]:
        append_entry(study, "attachment", {"ad_id": ad_id, "note": note and without_tokens(note), "attached": files})
    return files


def _hides_token(data: bytes) -> bool:
    """A browser's single-file page is quoted-printable, whose line breaks cut through a token."""
    if data.startswith(b"\x1f\x8b"):
        with suppress(OSError, EOFError, zlib.error), gzip.open(io.BytesIO(data)) as file:
            return remove_plain_tokens(file.read(LARGEST_ATTACHMENT))[1] > 0
    is_quoted = b"quoted-printable" in data
    return is_quoted and remove_plain_tokens(quopri.decodestring(data))[1] > 0


def _store(study: Study, path: Path, places: dict[str, str]) -> Entry:
    original = path.read_bytes()
    try:
        data, tokens = remove_tokens(original)  # A saved page of the Ad Library has the token in its links.
    except (AuditError, UnicodeError):  # An image or a video can look like damaged wide text.
        data, tokens = original, 0
    data = data if tokens else original
    sha256, name = sha256_bytes(data), without_tokens(path.name)
    place = f"{study.attachments.name}/{sha256}"
    with_suffix = place + Path(name).suffix.lower()
    place = places.setdefault(sha256, with_suffix if _PATH.fullmatch(with_suffix) else place)
    if sha256_file(study.root / place) != sha256:
        write_atomically(study.root / place, data)
    removal = {"tokens_removed": tokens, "original_sha256": sha256_bytes(original)}
    return {"name": name, "sha256": sha256, "path": place, "bytes": len(data), **removal}


def attachments_version(study: Study, ledger: list[Entry]) -> str:
    return sha256_json([asdict(item) for item in attachments(ledger)])


def attachments_table(study: Study, ledger: list[Entry]) -> pl.DataFrame:
    rows = [
        {
            **asdict(item),
            "file_name": item.name,
            "attached_at": datetime.fromisoformat(item.at).replace(tzinfo=None),
            "is_intact": sha256_file(study.root / item.path) == item.sha256,
        }
        for item in attachments(ledger)
    ]
    return pl.DataFrame(rows, schema=AD_ATTACHMENTS.schema)
