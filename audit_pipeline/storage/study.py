"""Where a study keeps each thing. Nothing stored holds an absolute path, so a study can be moved."""

import os
import re
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.storage.files import write_atomically
from audit_pipeline.storage.text import WESTERN, decoded, encoding_of
from audit_pipeline.wording import quoted

FORMAT = 1

_SETTINGS = ("format", "classifier", "augmenters", "collect", "mappings", "analysis", "pairs", "topics")

_NEW_CONFIG = f"""\
# An adaudit study. Back up this folder, but for derived/, report/ and audit.duckdb:
# those can be deleted, and `adaudit run` rebuilds them.
format = {FORMAT}

[classifier]
# default, encoder (needs the `encoder` extra), or the paper's naive_bayes, rules or strict.
mode = "default"
"""

_GIT_ATTRIBUTES = b"# These files are known by their hashes, so git must not change their line endings.\n* -text\n"

_LONGEST_PATH_WITHIN = 150
_LONGEST_ON_WINDOWS = 259


class RefusedError(AuditError):
    """A study that may well be sound, but is in a newer format or past a stated limit."""


@dataclass(frozen=True)
class Study:
    root: Path

    @classmethod
    def at(cls, folder: str | Path | None = None) -> "Study":
        """The study in this folder, else in ADAUDIT_STUDY, else in ./study."""
        return cls(Path(folder or os.environ.get("ADAUDIT_STUDY") or "study").expanduser().resolve())

    @property
    def config(self) -> Path:
        return self.root / "study.toml"

    @property
    def ledger(self) -> Path:
        return self.root / "ledger.jsonl"

    @property
    def raw(self) -> Path:
        return self.root / "raw"

    @property
    def word_lists(self) -> Path:
        return self.root / "words"

    @property
    def attachments(self) -> Path:
        return self.root / "attachments"

    @property
    def derived(self) -> Path:
        return self.root / "derived"

    @property
    def database(self) -> Path:
        return self.root / "audit.duckdb"

    @property
    def report(self) -> Path:
        return self.root / "report" / "index.html"

    @property
    def feed(self) -> Path:
        return self.report.with_name("feed.xml")

    @property
    def history(self) -> Path:
        return self.root / "history"

    @property
    def dagster_home(self) -> Path:
        return self.root / ".dagster"

    @property
    def locks(self) -> Path:
        return self.root / ".locks"

    @property
    def is_read_only(self) -> bool:
        """By its disk or its permissions, which are honoured even for a user whom they would not stop."""
        paths = [path for path in (self.root, self.locks, self.ledger) if path.exists()]
        return not all(os.access(path, os.W_OK) and path.stat().st_mode & 0o222 for path in paths)

    def file(self, name: str) -> Path:
        """A file that a setting names. It must be inside the study, so that a copy or a bundle has it too."""
        path = self.root / name.replace("\\", "/")  # So that a study made on Windows verifies elsewhere.
        if "\0" in name or Path(name).is_absolute() or not path.resolve().is_relative_to(self.root.resolve()):
            raise AuditError(
                f"{self.config} names {quoted(name)}, which is not a path within the study's folder. "
                "Copy the file there, and name it from that folder."
            )
        return path

    def lock(self, name: str) -> BaseFileLock:
        """A lock that the system releases when its process dies."""
        self.locks.mkdir(exist_ok=True)
        return FileLock(self.locks / name, thread_local=False)

    def is_locked(self, name: str) -> bool:
        try:
            with self.lock(name).acquire(timeout=0):
                return False
        except Timeout:
            return True

    def open(self) -> "Study":
        """This study, once it is known to exist in a format that this release reads."""
        if not self.config.is_file():
            raise AuditError(f"There is no study in {self.root}. Start one with `adaudit run FILE` or `adaudit demo`.")
        settings = self.settings()
        check_format(settings.get("format"), self.config)
        for key in sorted(settings.keys() - set(_SETTINGS)):
            raise AuditError(f"{self.config}: {quoted(key)} is not a setting. There are: {', '.join(_SETTINGS)}.")
        return self

    def create(self) -> "Study":
        """This study, made first if it is not there."""
        if self.root.is_file():
            raise AuditError(f"{self.root} is a file. A study is a folder: name another with --study.")
        self._check_path_length()
        if not self.config.exists():
            taken = [path for path in (self.derived, self.database, self.report) if path.exists()]
            if taken and not self.ledger.exists():
                raise AuditError(
                    f"{self.root} is not a study, and making it one would overwrite {taken[0]}. "
                    "Name another folder with --study."
                )
            if not any(self.root.glob("*")):  # A folder that has other uses may have its own rules.
                write_atomically(self.root / ".gitattributes", _GIT_ATTRIBUTES, flush=False)
            write_atomically(self.config, _NEW_CONFIG.encode())
        if not self.raw.exists():
            self.ledger.touch()
        return self.open()

    def _check_path_length(self) -> None:
        """Unless long paths are switched on, Windows would fail midway, and say only that a path was not found."""
        if sys.platform == "win32" and len(str(self.root)) + _LONGEST_PATH_WITHIN > _LONGEST_ON_WINDOWS:
            try:
                (self.locks / ("x" * _LONGEST_PATH_WITHIN)).mkdir(parents=True, exist_ok=True)
            except FileNotFoundError:
                raise AuditError(
                    f"The path {self.root} is too long for Windows. Use a folder whose path has at most "
                    f"{_LONGEST_ON_WINDOWS - _LONGEST_PATH_WITHIN} characters, or switch on long paths in Windows."
                ) from None

    def settings(self) -> dict[str, Any]:
        data = self.config.read_bytes()
        try:
            written = tomllib.loads(text := decoded(data, encoding_of(data, WESTERN)))
        except SourceError as error:
            raise AuditError(f"{self.config}: {error}.") from None
        except tomllib.TOMLDecodeError as error:
            hint = ' Use straight quotes (").' if "“" in text or "”" in text else ""
            hint += " In a path, write / and not \\." if re.search(r'"[^"\n]*\\[^"\\]', text) else ""
            raise AuditError(f"{self.config} is not valid TOML: {error}.{hint}") from None
        return {key.lower(): value for key, value in written.items()}

    def section(self, name: str) -> dict[str, Any]:
        """One table of the settings, whatever the letter case of its keys."""
        section = self.settings().get(name, {})
        if not isinstance(section, dict):
            raise AuditError(f"{self.config}: {name} must be a table, headed [{name}].")
        return {key.lower(): value for key, value in section.items()}


def check_format(found: object, path: Path) -> None:
    if not isinstance(found, int) or found < 1:
        fault = "does not state its format" + ("" if found is None else " as a whole number, without quotes")
        raise AuditError(f"{path} {fault}. A study made by this release has `format = {FORMAT}`.")
    if found > FORMAT:
        raise RefusedError(f"{path} is in study format {found}; this release reads up to {FORMAT}. Upgrade adaudit.")
