"""BagIt (RFC 8493): a folder of files, with their SHA-256 in a manifest."""

import hashlib
import io
import re
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from time import localtime
from unicodedata import normalize

from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import FOLDER_SETTINGS, sha256_file
from audit_pipeline.wording import quoted

DECLARATION, INFO, PAYLOAD = "bagit.txt", "bag-info.txt", "data"
MANIFEST, TAG_MANIFEST = "manifest-sha256.txt", "tagmanifest-sha256.txt"

_ESCAPES = {"%": "%25", "\n": "%0A", "\r": "%0D"}
_LINE = re.compile(r"([0-9a-fA-F]{64})[ \t]+(.+)")
_COMPRESSED = (".zst", ".parquet", ".png", ".jpg", ".jpeg", ".zip")
_NOT_ON_WINDOWS = re.compile(
    r'[<>:"|?*\x00-\x1f]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d) *([./]|$)', re.IGNORECASE
)

Content = Path | bytes


class BagWriter:
    """Writes the payload at once, so that its manifest can be timestamped before the bag is closed."""

    def __init__(self, archive: zipfile.ZipFile, name: str, payload: Mapping[str, Content]) -> None:
        self._archive, self._name = archive, name
        self.manifest = self._write({f"{PAYLOAD}/{path}": content for path, content in payload.items()})
        self._oxum = f"{sum(member.file_size for member in archive.infolist())}.{len(payload)}"

    def finish(self, info: Mapping[str, str], tags: Mapping[str, Content]) -> None:
        described = "".join(f"{label}: {value}\n" for label, value in {**info, "Payload-Oxum": self._oxum}.items())
        declaration = b"BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n"
        listed = self._write({DECLARATION: declaration, INFO: described.encode(), MANIFEST: self.manifest, **tags})
        self._write({TAG_MANIFEST: listed})

    def _write(self, files: Mapping[str, Content]) -> bytes:
        lines = []
        for path, content in sorted(files.items()):
            member = zipfile.ZipInfo(f"{self._name}/{path}", localtime()[:6])
            member.compress_type = zipfile.ZIP_STORED if path.endswith(_COMPRESSED) else zipfile.ZIP_DEFLATED
            member.external_attr = 0o100644 << 16
            member.file_size = len(content) if isinstance(content, bytes) else content.stat().st_size
            with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as source:
                sha256 = hashlib.file_digest(source, "sha256").hexdigest()
                source.seek(0)
                with self._archive.open(member, "w") as target:
                    shutil.copyfileobj(source, target)
            lines.append(f"{sha256}  {path.translate(str.maketrans(_ESCAPES))}\n")
        return "".join(lines).encode()


def stays_inside(path: str) -> bool:
    """On any system."""
    parts = PurePosixPath(path).parts
    return bool(parts) and not (PureWindowsPath(path).anchor or ".." in parts or "\\" in path or "\0" in path)


def fits_windows(path: str) -> bool:
    """There, such a name is refused, or means a device or a hidden stream of another file."""
    return not _NOT_ON_WINDOWS.search(path)


def check_bag(folder: Path) -> tuple[int, list[str]]:
    """The number of files listed, and each that is missing, changed or unlisted."""
    present = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            raise AuditError(f"The bundle is refused: {quoted(name)} is a link or a device, and not a file.")
        if path.is_file():
            present[name] = path
    payload, tags = _listed(folder, MANIFEST), _listed(folder, TAG_MANIFEST)
    # A Mac may store an accented name in another Unicode form.
    respelt = {normalize("NFD", name): name for name in payload.keys() - present.keys()}
    for name in respelt.keys() & (present.keys() - payload.keys()):
        present[respelt[name]] = present.pop(name)
    faults = []
    for name, sha256 in (*payload.items(), *tags.items()):
        if name not in present:
            faults.append(f"{name} is missing from the bundle.")
        elif sha256_file(present[name]) != sha256:
            faults.append(f"{name} has changed since the bundle was made.")
    # Only the payload's manifest is fingerprinted, so the other cannot vouch for a file of the payload.
    added = present.keys() - {*payload, TAG_MANIFEST, *(name for name in tags if not name.startswith(f"{PAYLOAD}/"))}
    added = {name for name in added if PurePosixPath(name).name not in FOLDER_SETTINGS}
    return len(payload), [*faults, *(f"{name} was added to the bundle." for name in sorted(added))]


def _listed(folder: Path, manifest: str) -> dict[str, str]:
    if not (folder / manifest).is_file():
        raise AuditError(f"The bundle is damaged: it has no {manifest}.")
    listed = {}
    for number, line in enumerate((folder / manifest).read_bytes().splitlines(), 1):
        if not (match := _LINE.fullmatch(line.decode(errors="replace"))):
            raise AuditError(f"The bundle is damaged: {manifest}, line {number}, is not a hash and a path.")
        name = re.sub("%(25|0[AD])", lambda escape: chr(int(escape[1], 16)), match[2], flags=re.IGNORECASE)
        if not stays_inside(name):
            raise AuditError(f"The bundle is refused: {manifest}, line {number}, leaves its folder: {quoted(name)}.")
        if name in listed:
            raise AuditError(f"The bundle is damaged: {manifest} lists {quoted(name)} twice.")
        listed[name] = match[1].lower()
    return listed
