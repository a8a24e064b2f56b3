"""Counts words and pairs of words. It gives what scikit-learn's CountVectorizer does, several times faster."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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
        return self._matrix(found.join(self.terms.to_frame("term").with_row_index("column"), on="term"), rows)

    def counts_with_pairs(self, words: pl.DataFrame, rows: int) -> Any:
        """The same as `counts(with_pairs(words), rows)`, but it joins numbers where that would join texts."""
        known, columns = self._numbered
        found = words.select("row", first=pl.col("word").cast(known, strict=False).to_physical())
        pairs = found.with_columns(second=pl.col("first").shift(-1)).filter(pl.col("row") == pl.col("row").shift(-1))
        keys = [found.select("row", key=_key("first")), pairs.select("row", key=_key("first", "second"))]
        return self._matrix(pl.concat(keys).drop_nulls().join(columns, on="key"), rows)

    @cached_property
    def _numbered(self) -> tuple[pl.Enum, pl.DataFrame]:
        """Every word of any term, and each term's `key` and `column`."""
        parts = self.terms.str.split_exact(" ", 1).struct.rename_fields(["first", "second"]).struct.unnest()
        known = pl.Enum(pl.concat([parts["first"], parts["second"]]).drop_nulls().unique())
        numbers = parts.select(pl.all().cast(known).to_physical())
        return known, numbers.select(key=pl.coalesce(_key("first", "second"), _key("first"))).with_row_index("column")

    def _matrix(self, known: pl.DataFrame, rows: int) -> Any:
        from scipy.sparse import csr_matrix

        places = (known["row"].to_numpy(), known["column"].to_numpy())
        return csr_matrix((np.ones(known.height, np.float32), places), shape=(rows, len(self.terms)))


def _key(first: str, second: str | None = None) -> pl.Expr:
    """One number for a word, or for a pair of words."""
    word = pl.col(first).cast(pl.Int64)
    return word if second is None else word + (pl.col(second).cast(pl.Int64) + 1) * 2**31


def folded(texts: pl.Series) -> pl.Series:
    """Lower case, without accents or invisible marks, and with decorative letters made plain."""
    return texts.fill_null("").str.normalize("NFKD").str.replace_all(r"[\p{M}\p{Cf}]+", "").str.to_lowercase()


def spellings(words: pl.Series, lengths: range) -> pl.DataFrame:
    """`row` and `term`, for each distinct run of characters in each word, its two ends included."""
    padded = pl.DataFrame({"word": " " + words + " "}).with_row_index("row").lazy()
    runs = [
        padded.with_columns(start=pl.int_ranges(0, pl.col("word").str.len_chars().cast(pl.Int64) - length + 1))
        .explode("start")
        .drop_nulls()
        .select("row", term=pl.col("word").str.slice("start", length))
        for length in lengths
    ]
    return pl.concat(runs).collect()


def strongest_terms(matrix: Any, weights: Any, chosen: Any, terms: pl.Series, most: int = 6) -> pl.Series:
    """For each row of a sparse matrix, the terms that add most to its chosen column of `weights`, as text."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    gains = matrix.data * weights[matrix.indices, chosen[rows]]
    helpful = gains > 0
    # Gains are squeezed below 1, so that one sort orders by row and then by gain.
    order = np.argsort(rows[helpful] + 1 / (1 + gains[helpful].astype(np.float64)), kind="stable")
    rows, columns = rows[helpful][order], matrix.indices[helpful][order]
    top = np.arange(len(rows)) - np.searchsorted(rows, rows) < most
    return joined_by_row(pl.DataFrame({"row": rows[top], "term": terms.gather(columns[top])}), matrix.shape[0])


def names_by_row(is_chosen: Any, names: Sequence[str]) -> pl.Series:
    """For each row of a boolean matrix, a list of the names of its true columns."""
    named = (pl.when(pl.Series(column)).then(pl.lit(name)) for name, column in zip(names, is_chosen.T, strict=True))
    return pl.select(pl.concat_list(named).list.drop_nulls()).to_series()


def joined_by_row(found: pl.DataFrame, rows: int) -> pl.Series:
    """Each row's terms as one text; NULL for a row that has none."""
    joined = found.group_by("row").agg(pl.col("term").str.join(", "))
    return pl.repeat(None, rows, dtype=pl.String, eager=True).scatter(joined["row"], joined["term"])
