"""Remembers files' hashes by their size and times, so that asking what is out of date need not read every file."""

from contextlib import suppress
from pathlib import Path

import msgspec

from audit_pipeline.storage.files import sha256_file, write_atomically
from audit_pipeline.storage.study import Study

_Stamp = tuple[int, ...]
_Known = dict[str, tuple[str | None, _Stamp]]


class Stamps:
    def __init__(self, study: Study) -> None:
        self._root, self._path = study.root, study.derived / "stamps.json"
        self._stored: _Known = {}
        with suppress(OSError, msgspec.DecodeError):
            self._stored = msgspec.json.decode(self._path.read_bytes(), type=_Known)
        self._seen: _Known = {}

    def has_hash(self, path: str, expected: str, *, trust_stamp: bool = True) -> bool:
        """Whether this file of the study has that SHA-256. With `trust_stamp`, an untouched file is not read."""
        if not trust_stamp or path not in self._seen:
            stamp = self._stamp(path)
            is_untouched = trust_stamp and self._stored.get(path) == (expected, stamp)
            self._seen[path] = (expected if is_untouched else sha256_file(self._root / path)), stamp
        return self._seen[path][0] == expected

    def sha256(self, file: Path) -> str | None:
        """Of a file in the study, which is read only if it was touched since its hash was noted."""
        path = file.relative_to(self._root).as_posix()
        sha256, stamp = self._seen.get(path) or self._stored.get(path) or (None, ())
        return sha256 if stamp == self._stamp(path) else sha256_file(file)

    def note(self, path: str, sha256: str) -> None:
        self._seen[path] = sha256, self._stamp(path)

    def save(self) -> None:
        if not self._seen.items() <= self._stored.items():
            kept = {path: known for path, known in (self._stored | self._seen).items() if self._stamp(path)}
            with suppress(OSError):  # Without it, files are hashed again.
                write_atomically(self._path, msgspec.json.encode(kept), flush=False)

    def _stamp(self, path: str) -> _Stamp:
        try:
            found = (self._root / path).stat()
        except OSError:
            return ()
        return found.st_size, found.st_mtime_ns, found.st_ctime_ns
