"""Another name for a folder whose path Dagster would misread."""

import atexit
import glob
import shutil
import tempfile
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from audit_pipeline.errors import AuditError


@cache
def plain_path(folder: Path, *, as_pattern: bool = False) -> Path:
    """The folder, or a link to it that lasts as long as this process.

    Dagster pastes the path into SQLite's address, where `?` and `%20` mean something. It also reads DAGSTER_HOME as
    a pattern.
    """
    path = str(folder)
    if "?" not in path and unquote(path) == path and not (as_pattern and glob.has_magic(path)):
        return folder
    link = Path(tempfile.mkdtemp(prefix="adaudit-")) / "home"
    atexit.register(shutil.rmtree, link.parent, ignore_errors=True)
    try:
        link.symlink_to(folder, target_is_directory=True)
    except OSError:  # On Windows, making a link takes a privilege.
        raise AuditError(f"Dagster cannot use {folder}. Move the study to a path without %, ?, * or [.") from None
    return link
