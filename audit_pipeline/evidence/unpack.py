"""Unpacks a stranger's zip, after looking at every name and size in it."""

import shutil
import stat
import sys
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from audit_pipeline.errors import AuditError
from audit_pipeline.evidence.bag import DECLARATION, fits_windows, stays_inside
from audit_pipeline.wording import quoted

MOST_FILES = 500_000

# Python unpacks the other methods with no bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)
_ENCRYPTED = 0x1


def unpack(path: Path, folder: Path, most_bytes: float) -> Path:
    """The bag's own folder, within `folder`."""
    place = ""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.filename.endswith("/")]
            if cause := _cause_to_refuse(members, most_bytes, shutil.disk_usage(folder.parent).free):
                raise AuditError(f"{path} is refused: {cause}.")
            top = _top_folder(path, members)
            for member in members:
                place, target = f" in {quoted(member.filename[-55:])}", folder / member.filename
                target.parent.mkdir(parents=True, exist_ok=True)
                # zipfile gives no more than a member's stated size, and then checks its CRC.
                with archive.open(member) as source, target.open("xb") as file:
                    shutil.copyfileobj(source, file)
    except _DAMAGE as error:
        raise AuditError(f"{path} is damaged, cut short or not a zip{place}: {error}.") from None
    except OSError as error:
        raise AuditError(f"{path} cannot be unpacked{place}: {error.strerror}.") from None
    return folder / top


def _cause_to_refuse(members: list[zipfile.ZipInfo], most_bytes: float, free_bytes: int) -> str | None:
    size = sum(member.file_size for member in members)
    if len(members) > MOST_FILES:
        return f"it holds {len(members):,} files, and the limit is {MOST_FILES:,}"
    if size > most_bytes:
        return f"it unpacks to {size:,} bytes, and the limit is {most_bytes:,.0f}. See --max-gb"
    if size > free_bytes:
        return f"it unpacks to {size:,} bytes, and the temporary folder has room for {free_bytes:,}. Set TMPDIR"
    seen = set()
    for member in members:
        name = member.filename
        if not stays_inside(name):
            return f"the path {quoted(name)} leaves its folder"
        if sys.platform == "win32" and not fits_windows(name):
            return f"Windows cannot hold a file named {quoted(name)}. Verify it on another system"
        if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
            return f"{quoted(name)} is a link or a device, and not a file"
        if member.flag_bits & _ENCRYPTED or member.compress_type not in _METHODS:
            return f"{quoted(name)} is encrypted, or compressed by a method other than deflate"
        if PurePosixPath(name) in seen:
            return f"it holds {quoted(name)} twice"
        seen.add(PurePosixPath(name))
    return None


def _top_folder(path: Path, members: list[zipfile.ZipInfo]) -> PurePosixPath:
    names = [PurePosixPath(member.filename) for member in members if not member.filename.startswith("__MACOSX/")]
    tops = [name.parent for name in names if name.name == DECLARATION and len(name.parts) <= 2]
    if not tops:
        raise AuditError(f"{path} is not a bundle: it has no {DECLARATION}.")
    for name in names:
        if not name.is_relative_to(tops[0]):
            raise AuditError(f"{path} is refused: the path {quoted(str(name))} leaves its folder.")
    return tops[0]
