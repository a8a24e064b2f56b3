"""Counts words and pairs of words. It gives what scikit-learn's CountVectorizer does, several times faster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

WORD = r"[\p{L}\p{N}_]{2,}"


def tokens(texts: pl.Series, pattern: str = WORD) -> pl.DataFrame:
    """One row per word, in order: the text's `row`, and the `word` in lower case."""
    words = pl.col("text").fill_null("").str.to_lowercase().str.extract_all(pattern)
    frame = texts.cast(pl.String).to_frame("text").with_row_index("row")
    return frame.lazy().select("row", word=words).explode("word").drop_nulls().collect()


def with_pairs(words: pl.DataFrame) -> pl.DataFrame:
    """`row` and `term`, for each word and each two words in a row."""
    pairs = words.select("row", term=pl.col("word") + " " + pl.col("word").shift(-1))
    return pl.concat([words.rename({"word": "term"}), pairs.filter(pl.col("row") == pl.col("row").shift(-1))])


@dataclass(frozen=True)
class Vocabulary:
    terms: pl.Series

    @classmethod
    def of(cls, found: pl.DataFrame, least_rows: int = 1) -> "Vocabulary":
        frequent = found.unique().group_by("term").len().filter(pl.col("len") >= least_rows)
        return cls(frequent["term"].sort())

    def counts(self, found: pl.DataFrame, rows: int) -> Any:
        """A sparse matrix of rows by terms. Terms outside the vocabulary are left out."""
        from scipy.sparse import csr_matrix

        known = found.join(self.terms.to_frame("term").with_row_index("column"), on="term")
        places = (known["row"].to_numpy(), known["column"].to_numpy())
        return csr_matrix((np.ones(known.height, np.float32), places), shape=(rows, len(self.terms)))
