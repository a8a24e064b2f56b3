"""How much a file may hold. Each limit is far above real use, and passing one is refused at once."""

from audit_pipeline.errors import SourceError

LARGEST_FILE = 16 * 2**30
"""For JSON lines and CSV in UTF-8, which are read piece by piece. Also all that one archive may unpack to."""
LARGEST_IN_MEMORY = 2**30
"""For every other file, and for what a workbook or a parquet file unpacks to."""
MOST_EXPANSION = 300
"""How many times its own size a file may unpack to, once that is more than `ALWAYS_UNPACKED`."""
ALWAYS_UNPACKED = 64 * 2**20
MOST_MEMBERS = 100_000
DEEPEST_ARCHIVE = 3
LONGEST_CELL = 16 * 2**20
DEEPEST_JSON = 50
"""Lists and objects within one another, in a JSON file or in a cell."""
TOO_DEEP = f"its JSON is nested deeper than {DEEPEST_JSON} levels, which is the limit"

_AS_LISTS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def require_fits_in_memory(size: int) -> None:
    if size > LARGEST_IN_MEMORY:
        raise SourceError(
            f"it holds more than {LARGEST_IN_MEMORY:,} bytes, the limit for anything but JSON lines and CSV in UTF-8; "
            "split it, or save it as one of those"
        )


def require_modest_expansion(unpacked: int, packed: int, remedy: str = "unpack or split it first") -> None:
    if unpacked > (limit := min(LARGEST_FILE, max(ALWAYS_UNPACKED, MOST_EXPANSION * packed))):
        raise SourceError(f"it unpacks to more than {limit:,} bytes, the limit for a file of its size; {remedy}")


def is_too_deep(valid_json: bytes) -> bool:
    if valid_json.count(b"[") + valid_json.count(b"{") <= DEEPEST_JSON:
        return False
    marks = valid_json.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_AS_LISTS, _NOT_STRUCTURE)
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])  # Those outside strings.
    for _ in range(DEEPEST_JSON):
        brackets = brackets.replace(b"[]", b"")  # The innermost level.
    return bool(brackets)


def require_shallow(valid_json: bytes) -> None:
    if is_too_deep(valid_json):
        raise SourceError(TOO_DEEP)
