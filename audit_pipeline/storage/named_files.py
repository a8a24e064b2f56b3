"""The user's own files that a build may read: the config, the word lists, and whatever a setting names."""

from collections.abc import Iterator
from contextlib import suppress
from os.path import relpath
from pathlib import Path

from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import is_hidden, sha256_file
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import printable

_NAMING_NO_DATA = ("collect",)
_NAMING_A_MODEL = ("encoder", "model")


def named_files(study: Study, *, for_augmenters: bool = False) -> dict[str, Path]:
    """By path within the study. Whatever else lies in its folder is left out, since it may be private."""
    own = (study.raw, study.derived, study.report.parent, study.attachments, study.database, study.ledger)
    found = [study.config, *study.word_lists.glob("*")]
    for name in setting_texts(study, for_augmenters=for_augmenters):
        with suppress(AuditError, OSError):
            if (path := study.file(name)).resolve() != study.root:
                found += path.rglob("*") if path.is_dir() else [path] if path.is_file() else []
    files = {
        Path(relpath(path, study.root)).as_posix(): path
        for path in found
        if path.is_file() and not any(map(path.resolve().is_relative_to, own))
        if path == study.config or path.parent == study.word_lists or path.resolve().is_relative_to(study.root)
    }
    return {name: files[name] for name in sorted(files) if printable(name) == name and not _is_hidden(name)}


def config_hashes(study: Study) -> dict[str, str | None]:
    """An augmenter's files may be many, and its own fingerprint covers them."""
    return {name: sha256_file(path) for name, path in named_files(study).items()}


def setting_texts(study: Study, *, for_augmenters: bool = False) -> Iterator[str]:
    """Every text in the settings that a step could take for the path of a data file."""
    passed_over = _NAMING_NO_DATA if for_augmenters else (*_NAMING_NO_DATA, "augmenters")
    yield from _texts([value for name, value in study.settings().items() if name not in passed_over])


def _is_hidden(name: str) -> bool:
    return any(map(is_hidden, name.split("/")))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _texts([item for key, item in value.items() if key.lower() not in _NAMING_A_MODEL])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
