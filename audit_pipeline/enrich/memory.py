"""Slow work on texts is done once for each distinct text, and remembered from one build to the next."""

import io
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from audit_pipeline.progress import Progress, no_progress
from audit_pipeline.storage.files import sha256_bytes, write_atomically

RowByRow = Callable[[pl.DataFrame], pl.DataFrame]
"""Gives one row for each row that it is given, in order."""

_FIRST_ROW = pl.col("row").min()
_ROWS_HASHED = 20_000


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


def memory_folder(derived: Path, name: str, code_version: str) -> Path:
    """Where answers are kept. Those that other code gave can never be used again, and are deleted."""
    for folder in (derived / "predictions").glob("*-" + "[0-9a-f]" * len(code_version)):
        if not folder.name.endswith(f"-{code_version}"):
            shutil.rmtree(folder, ignore_errors=True)
    return derived / "predictions" / f"{name}-{code_version}"


@dataclass(frozen=True)
class Remembered:
    """Work whose answers are saved batch by batch, so that an interrupted build loses little."""

    activity: str
    work: RowByRow
    schema: pl.Schema
    batch_size: int = 5000
    threads: int = 1

    def answers(self, questions: pl.DataFrame, memory: Path | None, progress: Progress = no_progress) -> pl.DataFrame:
        """A row of `schema` for each row of `questions`."""
        keys, known, new = self._looked_up(questions, memory)
        batches, done = list(new.iter_slices(self.batch_size)), 0
        pool = ThreadPoolExecutor(self.threads)
        try:
            answered = pool.map(lambda batch: self.work(questions[batch["row"]]), batches)
            for batch, answer in zip(batches, answered, strict=True):
                known.append(answer.with_columns(batch["key"]))
                if memory:
                    _remember(memory, known[-1])
                done += batch.height
                progress(self.activity, done, new.height)
        finally:
            pool.shutdown(cancel_futures=True)
        answers = pl.concat(known).filter(pl.col("key").is_first_distinct())
        return keys.join(answers, on="key", how="left", maintain_order="left").drop("key")

    def unanswered(self, questions: pl.DataFrame, memory: Path | None) -> pl.DataFrame:
        _, _, new = self._looked_up(questions, memory)
        return questions[new["row"]]

    def _looked_up(
        self, questions: pl.DataFrame, memory: Path | None
    ) -> tuple[pl.DataFrame, list[pl.DataFrame], pl.DataFrame]:
        """Each question's key, the answers so far, and the row and key of each distinct question that has none."""
        keys = _keys(questions).to_frame("key")
        known = [self.schema.to_frame().with_columns(keys.clear()), *_recalled(memory)]
        new = keys.with_row_index("row").filter(pl.col("key").is_first_distinct())
        return keys, known, new.join(pl.concat(known), on="key", how="anti", maintain_order="left")


def _keys(questions: pl.DataFrame) -> pl.Series:
    spelled_out = pl.struct(pl.all()).struct.json_encode().cast(pl.Binary)
    digests = [
        sha256_bytes(row)
        for rows in questions.iter_slices(_ROWS_HASHED)
        for row in rows.select(spelled_out).to_series().to_list()
    ]
    return pl.Series(digests, dtype=pl.String)


def _remember(memory: Path, answers: pl.DataFrame) -> None:
    written = io.BytesIO()
    answers.write_parquet(written)
    write_atomically(memory / f"{sha256_bytes(written.getvalue())}.parquet", written.getvalue(), flush=False)


def _recalled(memory: Path | None) -> list[pl.DataFrame]:
    """Each file is named by its hash, so a damaged one is passed over."""
    files = ((path.stem, path.read_bytes()) for path in (sorted(memory.glob("*.parquet")) if memory else ()))
    return [pl.read_parquet(data) for name, data in files if sha256_bytes(data) == name]
