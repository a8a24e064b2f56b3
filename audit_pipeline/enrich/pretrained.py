# mypy: disable-error-code="import-not-found"
"""What the sentence encoder and the object detector share: their extras, the model hub, and a quiet load."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from audit_pipeline.errors import AuditError


def require_extra(task: str, extra: str, packages: Sequence[str]) -> None:
    if missing := [name for name in packages if find_spec(name) is None]:
        raise AuditError(f"{task} needs {', '.join(missing)}. In a clone, run: pip install '.[{extra}]'")


def from_hub(model: str, needed: Sequence[str], also: Sequence[str] = ()) -> Path:
    """A folder with the model's `needed` files, and those that match a pattern of `also`.

    A whole copy at hand wins, so that later runs work offline and a study's model does not drift.
    """
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    files: dict[str, Any] = {"allow_patterns": [*needed, *also], "ignore_patterns": ["*/*"]}
    with suppress(Exception):
        folder = Path(snapshot_download(model, local_files_only=True, **files))
        if all((folder / name).exists() for name in needed):
            return folder
    try:
        return Path(snapshot_download(model, **files))
    except Exception as error:
        raise AuditError(f"{model} is no folder, and the model hub did not give it: {first_line(error)}") from None


@contextmanager
def quiet() -> Iterator[None]:
    """The library's own progress bars would break into the build's."""
    from transformers.utils import logging

    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            logging.enable_progress_bar()


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
