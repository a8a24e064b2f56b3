"""Takes the tokens out of the inbox's files after an import, and leaves all else in them as it was."""

import gzip
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Collection
from contextlib import nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.containers.unpack import load
from audit_pipeline.raw.inbox import InboxFile, inbox_files, keep_mark, mark_of
from audit_pipeline.raw.inbox_unread import CANNOT_BE_OPENED, cleaned_pieces, unread_holders
from audit_pipeline.raw.tokens import remove_plain_tokens, remove_tokens, without_tokens
from audit_pipeline.storage.files import replace_file, sha256_file, written_aside
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study


def clean_inbox(study: Study, offered: Collection[Path] = ()) -> None:
    """`offered` are the files that an import was given. Others that were not imported wait their turn."""
    with study.lock("inbox"):
        imported: dict[str, set[str]] = defaultdict(set)
        names = set()
        for file in (file for entry in read_ledger(study) if entry["kind"] == "import" for file in entry["files"]):
            name, slash, inner_name = file["name"].partition("/")
            holders = imported[file["original_sha256"]]
            if file["tokens_removed"]:
                holders.add(slash + inner_name)
                names.add(name)
        for found in inbox_files(study):
            name = without_tokens(found.path.name)
            was_offered, is_misnamed = found.path in offered and found.is_at_rest, name != found.path.name
            if found.path.is_symlink() or not (was_offered or is_misnamed or name in names):
                continue
            known = imported.get(sha256_file(found.path) or "") if is_misnamed or name in names else None
            if known is not None or was_offered:
                _clean_all(study, found, known or set())


def _clean_all(study: Study, file: InboxFile, holders: set[str]) -> None:
    if unread := unread_holders(file.path, holders):
        with suppress(*CANNOT_BE_OPENED):  # An archive with a damaged part cannot be written anew.
            return _clean(study, file, holders, unread)
    if holders or without_tokens(file.path.name) != file.path.name:
        _clean(study, file, holders, set())
    return None


def _clean(study: Study, file: InboxFile, holders: set[str], unread: set[str]) -> None:
    """`holders` are the inner names of what was imported and held a token, and `unread` those of the rest that do."""
    path = file.path.with_name(without_tokens(file.path.name))
    if path != file.path and path.exists():
        path = path.with_stem(f"{path.stem}-{file.mark}")
    if holders or unread:
        with written_aside(file.path) as written:
            with file.path.open("rb") as source, written.open("wb") as target:
                _copy(source, target, "", holders, unread)
            shutil.copymode(file.path, written)
            if mark_of(study, file.path, file.path.stat()) != file.mark:
                raise AuditError("A file in the inbox changed while its tokens were being removed, so it is left.")
            keep_mark(study, file, written.stat(), file.path, path)
    else:
        keep_mark(study, file, file.path.stat(), path)
    replace_file(file.path, path)


def _copy(source: Any, target: Any, name: str, holders: set[str], unread: set[str]) -> None:
    def rewound() -> nullcontext[Any]:
        source.seek(0)
        return nullcontext(source)

    if not any(f"{holder}/".startswith(f"{name}/") for holder in holders | unread):
        shutil.copyfileobj(source, target)
    elif source.peek(2).startswith(b"\x1f\x8b"):
        with gzip.GzipFile(fileobj=source) as unpacked, gzip.GzipFile("", "wb", 6, target) as packed:
            _copy(unpacked, packed, name, holders, unread)
    elif name in unread:
        target.writelines(piece for piece, _ in cleaned_pieces(source))
    elif name not in holders:
        _copy_zip(source, target, name, holders, unread)
    elif isinstance(content := load(rewound), bytes):
        target.write(remove_tokens(content)[0])
    else:
        target.writelines(remove_plain_tokens(chunk)[0] for chunk in content.chunks())


def _copy_zip(source: Any, target: Any, name: str, holders: set[str], unread: set[str]) -> None:
    # A zip is finished by seeking back, which a gzip file that holds it claims to allow, and does not.
    onward: Any = SimpleNamespace(write=target.write, flush=target.flush)
    with zipfile.ZipFile(source) as archive, zipfile.ZipFile(onward, "w") as written:
        written.comment = archive.comment
        for member in archive.infolist():
            copy = zipfile.ZipInfo(without_tokens(member.filename), member.date_time)
            copy.compress_type, copy.external_attr = member.compress_type, member.external_attr
            copy.file_size, copy.comment = member.file_size, member.comment
            with archive.open(member) as inner, written.open(copy, "w") as inner_copy:
                _copy(inner, inner_copy, without_tokens(f"{name}/{member.filename}"), holders, unread)
