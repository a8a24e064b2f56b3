"""Slow work on texts is done once for each distinct text, and its answers are cached from one build to the next.

A cache is a folder that is only added to, so threads and machines share it without a lock. Each batch of answers is a
parquet file named by its hash. Beside it is an index of 8 bytes for each key, which tells what is worth reading.
"""

import hashlib
import io
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.files import sha256_bytes, sha256_file, write_atomically

RowByRow = Callable[[pl.DataFrame], pl.DataFrame]
"""Gives one row for each row that it is given, in order."""

_FIRST_ROW = pl.col("row").min()
_ROWS_HASHED = 20_000
_INDEXED_BYTES = 8


def per_distinct(frame: pl.DataFrame, columns: Sequence[str], work: RowByRow) -> pl.DataFrame:
    """The frame with the columns that `work` gives, which sees each distinct row of these columns once."""
    # Grouping by several columns at once would copy every text, so each is first numbered on its own.
    numbered = frame.select(columns).with_row_index("row")
    numbered = numbered.with_columns(_FIRST_ROW.over(name).alias(name) for name in columns)
    first = numbered.select(_FIRST_ROW.over(columns)).to_series()
    distinct = first.unique().sort()
    # Gathering from one chunk shares the texts, where gathering from several would copy them.
    answers = work(frame.select(columns).rechunk()[distinct]).rechunk()
    return frame.with_columns(answers[distinct.search_sorted(first)])


def cache_folder(derived: Path, kind: str, code_version: str) -> Path:
    """Where one kind of answer is kept. Those that other code gave can never be used again, and are deleted."""
    folder = derived / "cache" / kind / code_version
    for other in folder.parent.glob("[0-9a-f]" * len(code_version)):
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)
    return folder


@dataclass(frozen=True)
class CachedWork:
    """Work whose answers are saved batch by batch, so that an interrupted build loses little."""

    activity: str
    work: RowByRow
    schema: pl.Schema
    batch_size: int = 5000
    threads: int = 1

    def answers(self, questions: pl.DataFrame, cache: Path | None, progress: Progress = no_progress) -> pl.DataFrame:
        """A row of `schema` for each row of `questions`."""
        keys = _keys(questions).to_frame("key")
        distinct = keys.with_row_index("row").filter(pl.col("key").is_first_distinct())
        known = [self.schema.to_frame().with_columns(keys.clear()), *(_read(cache, distinct["key"]) if cache else ())]
        new = distinct.join(pl.concat(known), on="key", how="anti", maintain_order="left")
        batches, done = list(new.iter_slices(self.batch_size)), 0
        pool = ThreadPoolExecutor(self.threads)
        try:
            answered = pool.map(lambda batch: self.work(questions[batch["row"]]), batches)
            for batch, answer in zip(batches, answered, strict=True):
                known.append(answer.with_columns(batch["key"]))
                if cache:
                    _append(cache, known[-1])
                done += batch.height
                progress(self.activity, done, new.height)
        finally:
            pool.shutdown(cancel_futures=True)
        answers = pl.concat(known).filter(pl.col("key").is_first_distinct())
        return keys.join(answers, on="key", how="left", maintain_order="left").drop("key")


def _keys(questions: pl.DataFrame) -> pl.Series:
    spelled_out = pl.struct(pl.all()).struct.json_encode().cast(pl.Binary)
    digests = [
        hashlib.sha256(row).digest()
        for rows in questions.iter_slices(_ROWS_HASHED)
        for row in rows.select(spelled_out).to_series().to_list()
    ]
    return pl.Series(digests, dtype=pl.Binary)


def _index_of(keys: pl.Series) -> bytes:
    return b"".join(key[:_INDEXED_BYTES] for key in keys.to_list())


def _numbers(index: bytes) -> pl.Series:
    return pl.Series(np.frombuffer(index, np.uint64, len(index) // _INDEXED_BYTES))


def _append(cache: Path, answers: pl.DataFrame) -> None:
    written = io.BytesIO()
    answers.write_parquet(written)
    path = cache / f"{sha256_bytes(written.getvalue())}.parquet"
    write_atomically(path, written.getvalue(), flush=False)
    write_atomically(path.with_suffix(".index"), _index_of(answers["key"]), flush=False)


def _read(cache: Path, keys: pl.Series) -> list[pl.DataFrame]:
    """The cached answers to these keys. A damaged index can only cost a miss, since each answer has its whole key."""
    indexes = [
        _numbers(path.read_bytes()).to_frame("number").with_row_index("row").with_columns(file=pl.lit(path.stem))
        for path in cache.glob("*.index")
    ]
    if not indexes:
        return []
    hits = pl.concat(indexes).join(_numbers(_index_of(keys)).to_frame("number"), on="number", how="semi")
    wanted = {cache / f"{name}.parquet": rows for name, rows in hits.group_by("file").agg("row").sort("file").rows()}
    return [
        pl.read_parquet(file, glob=False).filter(pl.row_index().is_in(rows))
        for file, rows in wanted.items()
        if sha256_once(file) == file.stem
    ]


def sha256_once(file: Path) -> str | None:
    """None if the file is missing. A process hashes a file once, for as long as it is untouched."""
    with suppress(FileNotFoundError):
        found = file.stat()
        return _sha256(file, (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
    return None


@lru_cache(maxsize=2**18)
def _sha256(file: Path, stamp: tuple[int, ...]) -> str | None:
    return sha256_file(file)
