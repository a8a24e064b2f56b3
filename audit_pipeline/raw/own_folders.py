"""Studies and bundles that lie among the files of an import, as folders or in a zip archive."""

import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from audit_pipeline.errors import OwnOutputError
from audit_pipeline.raw.formats.own_output import own_output
from audit_pipeline.storage.study import Study

_BUNDLE_INFO = "bag-info.txt"
_LONGEST_INFO = 4096


class OwnParts(NamedTuple):
    error: OwnOutputError
    names: set[str]


def own_parts(names: Collection[str], open_file: Callable[[str], IO[bytes]]) -> OwnParts | None:
    """Which of the names in a folder are adaudit's. What else lies in a study, such as its inbox, is the user's."""
    if _BUNDLE_INFO in names:
        with open_file(_BUNDLE_INFO) as file:
            if b"Bag-Software-Agent: adaudit" in file.read(_LONGEST_INFO):
                return OwnParts(own_output("a bundle, which `adaudit verify` checks"), set(names))
    study = Study(Path())
    if study.config.name in names and study.ledger.name in names:
        parts = (study.raw, study.derived, study.report.parent, study.word_lists, study.attachments, study.history)
        return OwnParts(
            own_output("a study"), {path.name for path in (*parts, study.config, study.ledger, study.database)}
        )
    return None


def own_parts_of(folder: Path, names: Collection[str]) -> OwnParts | None:
    return own_parts(names, lambda name: (folder / name).open("rb"))


def own_members(archive: zipfile.ZipFile) -> list[tuple[str, OwnOutputError, list[str]]]:
    """Each such folder in an archive, and how the paths of its parts start."""
    folders: dict[str, set[str]] = defaultdict(set)
    for path in archive.namelist():
        folder, slash, name = path.rpartition("/")
        folders[folder + slash].add(name)
    found: list[tuple[str, OwnOutputError, list[str]]] = []
    for folder, names in sorted(folders.items()):
        is_within = any(folder.startswith(tuple(starts)) for _, _, starts in found)
        if not is_within and (own := own_parts(names, partial(_open_member, archive, folder))):
            is_whole = _BUNDLE_INFO in own.names
            found.append((folder, own.error, [folder] if is_whole else [f"{folder}{name}/" for name in own.names]))
    return found


def _open_member(archive: zipfile.ZipFile, folder: str, name: str) -> IO[bytes]:
    return archive.open(folder + name)
