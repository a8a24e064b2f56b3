"""A file's bytes: in memory or, for a large file made of lines, read again piece by piece for each pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from audit_pipeline.raw.limits import require_fits_in_memory


@dataclass(frozen=True)
class Stream:
    chunks: Callable[[], Iterator[bytes]]
    """Each ends where a line does."""

    def without_prefix(self, prefix: bytes) -> "Stream":
        return Stream(lambda: (chunk if n else chunk.removeprefix(prefix) for n, chunk in enumerate(self.chunks())))


Content = bytes | Stream


def chunks_of(data: Content) -> Iterator[bytes]:
    return data.chunks() if isinstance(data, Stream) else iter([data])


def start_of(data: Content) -> bytes:
    return next(chunks_of(data), b"")


def whole(data: Content) -> bytes:
    if isinstance(data, Stream):
        size = 0
        for chunk in data.chunks():
            require_fits_in_memory(size := size + len(chunk))
    return b"".join(chunks_of(data))
