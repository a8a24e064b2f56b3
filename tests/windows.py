"""Windows' rules for open files, imitated on Linux."""

import errno
import os
import sys
from pathlib import Path

import psutil


class _WindowsSys:
    platform = "win32"

    def __getattr__(self, name):
        return getattr(sys, name)


def as_windows(monkeypatch, module):
    monkeypatch.setattr(module, "sys", _WindowsSys())


def refuse_open_files(monkeypatch):
    """A file that this process has open cannot be replaced. Nor can it be renamed or deleted, unless DuckDB has it."""

    def check(code, path):
        if path.exists() and str(path.resolve()) in {file.path for file in psutil.Process().open_files()}:
            error = PermissionError(errno.EACCES, "The process cannot access the file", str(path))
            error.winerror = code
            raise error

    def replace(source, target):
        check(5, Path(target))
        if source.suffix != ".duckdb":
            check(32, source)
        os.replace(source, target)  # noqa: PTH105
        return Path(target)

    def unlink(path, missing_ok=False, unlink=Path.unlink):
        if path.suffix != ".duckdb":
            check(32, path)
        unlink(path, missing_ok)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(Path, "unlink", unlink)
