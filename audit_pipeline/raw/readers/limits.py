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
DEEPEST_CELL = 50


def require_fits_in_memory(size: int) -> None:
    if size > LARGEST_IN_MEMORY:
        raise SourceError(
            f"it holds more than {LARGEST_IN_MEMORY:,} bytes, the limit for anything but JSON lines and CSV in UTF-8; "
            "split it, or save it as one of those"
        )


def require_modest_expansion(unpacked: int, packed: int) -> None:
    if unpacked > (limit := min(LARGEST_FILE, max(ALWAYS_UNPACKED, MOST_EXPANSION * packed))):
        raise SourceError(
            f"it unpacks to more than {limit:,} bytes, the limit for a file of its size; unpack or split it first"
        )
