"""Takes in one file, or each file of an archive: removes its tokens, parses it and, if it is fit, stores it."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from audit_pipeline.errors import SourceError
from audit_pipeline.raw.containers.content import Content, Stream
from audit_pipeline.raw.containers.unpack import Member, members
from audit_pipeline.raw.options import Reading
from audit_pipeline.raw.parsed import discard, file_row, parse_once
from audit_pipeline.raw.readers.parse import Parse
from audit_pipeline.raw.store import is_intact, store_raw
from audit_pipeline.raw.tokens import remove_plain_tokens, remove_tokens, without_tokens
from audit_pipeline.storage.files import sha256_bytes
from audit_pipeline.storage.study import Study
from audit_pipeline.tables.raw import MOST_REJECTED
from audit_pipeline.wording import counted


@dataclass(frozen=True)
class Stored:
    row: dict[str, Any]
    """Its line in `imported_files`."""
    entry: dict[str, Any]
    """What the ledger will say of it."""
    parse: Parse


Outcome = Stored | SourceError | OSError
"""An error is returned, and not raised, so that the other files of a parallel import go on."""


class _Cleaned(NamedTuple):
    data: Content
    sha256: str
    size: int
    tokens: int


def store_members(study: Study, path: Path, reading: Reading, earlier: dict[str, Reading]) -> list[tuple[str, Outcome]]:
    """What became of the file or, in an archive, of each file by its name there. Each is a source of its own."""
    outcomes: list[tuple[str, Outcome]] = []
    try:
        for member in members(path):
            try:
                outcome: Outcome = _store(study, path.name, member, reading, earlier)
            except SourceError as error:
                outcome = error
            outcomes.append((member.inner_name, outcome))
    except (SourceError, OSError) as error:
        outcomes.append(("", error))
    return outcomes


def source_hashes(path: Path) -> Iterator[str]:
    """The hash that each source in this file has in a study."""
    return (_cleaned(member.content).sha256 for member in members(path) if not isinstance(member.content, Exception))


def _cleaned(original: Content) -> _Cleaned:
    if isinstance(original, bytes):
        data, tokens = remove_tokens(original)
        return _Cleaned(data, sha256_bytes(data), len(data), tokens)
    digest, size, tokens = hashlib.sha256(), 0, 0
    for chunk, removed in map(remove_plain_tokens, original.chunks()):
        digest.update(chunk)
        size, tokens = size + len(chunk), tokens + removed
    stream = Stream(lambda: (remove_plain_tokens(chunk)[0] for chunk in original.chunks()))
    return _Cleaned(stream, digest.hexdigest(), size, tokens)


def _store(study: Study, file_name: str, member: Member, reading: Reading, earlier: dict[str, Reading]) -> Stored:
    if isinstance(member.content, SourceError):
        raise member.content
    data, sha256, size, tokens = _cleaned(member.content)
    parsed = parse_once(study, sha256, data, reading.over(earlier.get(sha256)))
    parse = parsed.parse
    if parse.rejected > MOST_REJECTED * parse.records:
        discard(parsed)
        share = "none" if parse.rejected == parse.records else f"only {parse.records - parse.rejected:,}"
        raise SourceError(
            f"{share} of its {counted(parse.records, 'record')} can be read, and at least {1 - MOST_REJECTED:.0%} "
            f"must be. The first set aside is {parse.first_rejection}"
        )
    store_raw(study, sha256, data, size)
    name = without_tokens(file_name + member.inner_name)
    row = {**file_row(study, sha256, parsed), "file_name": name, "is_intact": is_intact(study, sha256)}
    entry = {
        "name": name,
        "sha256": sha256,
        "bytes": size,
        "tokens_removed": tokens,
        "original_sha256": member.original_sha256() if tokens or member.is_unpacked else sha256,
        "is_synthetic": parse.is_synthetic,
    }
    return Stored(row, entry, parse)
