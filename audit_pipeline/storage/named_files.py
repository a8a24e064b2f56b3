"""The user's own files that a build may read: the config, the word lists, and whatever a setting names."""

from collections.abc import Iterator
from contextlib import suppress
from os.path import normpath
from pathlib import Path

from audit_pipeline.errors import AuditError
from audit_pipeline.storage.study import Study

_READ_BY_NO_STEP = ("collect", "deployment", "evidence")
_NAMING_A_MODEL = ("encoder", "model")


def named_files(study: Study) -> dict[str, Path]:
    """By path within the study. Whatever else lies in its folder is left out, since it may be private."""
    own = (study.raw, study.derived, study.report.parent, study.attachments, study.database, study.ledger)
    found = [study.config, *study.word_lists.glob("*")]
    for name in setting_texts(study.settings()):
        with suppress(AuditError, OSError):
            if (path := study.file(name).resolve()) != study.root:
                found += sorted(path.rglob("*")) if path.is_dir() else [study.file(name)] if path.is_file() else []
    inside = [path for path in found if path.is_file() and path.resolve().is_relative_to(study.root)]
    files = {Path(normpath(path)) for path in inside if not any(map(path.resolve().is_relative_to, own))}
    return {path.relative_to(study.root).as_posix(): path for path in sorted(files) if path.name[0] != "."}


def setting_texts(settings: dict[str, object]) -> Iterator[str]:
    """Every text in the settings that a step could take for the path of a data file."""
    yield from _texts([value for name, value in settings.items() if name not in _READ_BY_NO_STEP])


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([item for key, item in value.items() if key.lower() not in _NAMING_A_MODEL])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
