"""Lists of telling words and phrases: those that ship with adaudit, and those that a study adds."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from audit_pipeline.enrich.models.terms import folded, joined_by_row
from audit_pipeline.enrich.models.weights import Weights, packed, unpacked
from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.raw.containers.encoding import to_utf8
from audit_pipeline.storage.text import WESTERN
from audit_pipeline.wording import quoted

Lists = Mapping[str, Iterable[str]]

_SHIPPED = Path(__file__).parents[1] / "words"
_NOT_A_WORD = r"[^\p{L}\p{N}]{2,}|[^\p{L}\p{N} ]"
"""A lone space is left unmatched, since to replace it with itself takes most of the time."""


def read_word_lists(additions: Path | None = None) -> dict[str, list[str]]:
    """The shipped lists by name, changed by the files of the same names in `additions`."""
    lists = {path.stem: _entries(path) for path in sorted(_SHIPPED.glob("*.txt"))}
    for path in sorted(additions.glob("[!.~]*.[tT][xX][tT]")) if additions else ():
        if (name := path.stem.lower()) not in lists:
            raise AuditError(f"{path} is no word list that adaudit knows. It has: {', '.join(lists)}.")
        entries = _entries(path)
        removed = {entry[1:].strip() for entry in entries if entry.startswith("-")}
        lists[name] = sorted({*lists[name], *(entry for entry in entries if not entry.startswith("-"))} - removed)
    return lists


def _entries(path: Path) -> list[str]:
    try:
        lines = to_utf8(path.read_bytes(), WESTERN)[0].decode().lower().splitlines()
    except SourceError as error:
        raise AuditError(f"{path}: {error}.") from None
    entries = set()
    for number, line in enumerate(lines, 1):
        for entry in filter(None, (" ".join(entry.split()) for entry in re.split("[;,\t]", line.partition("#")[0]))):
            if "*" in entry.lstrip("- ").strip("*") or not any(map(str.isalnum, entry)):
                raise AuditError(f"{path}, line {number}: {quoted(entry)} needs a word, with * only at an end.")
            entries.add(entry)
    return sorted(entries)


@dataclass(frozen=True)
class Matcher:
    """Finds every list's entries in one pass over each text."""

    patterns: pl.DataFrame
    """`term`, with a space at each end that must be a word's; and `list`, its list's number."""
    lists: int

    @classmethod
    def of(cls, lists: Lists) -> "Matcher":
        rows = [(entry, number) for number, entries in enumerate(lists.values()) for entry in entries]
        entries = pl.DataFrame(rows, schema={"entry": pl.String, "list": pl.Int64}, orient="row")
        words = folded(entries["entry"]).str.replace_all(_NOT_A_WORD, " ").str.strip_chars()
        start, end = (
            pl.when(is_open).then(pl.lit("")).otherwise(pl.lit(" "))
            for is_open in (pl.col("entry").str.starts_with("*"), pl.col("entry").str.ends_with("*"))
        )
        patterns = entries.select("list", term=pl.concat_str(start, words, end)).filter(words != "")
        return cls(patterns.unique().sort("list", "term"), len(lists))

    @classmethod
    def load(cls, weights: Weights) -> "Matcher":
        return cls(pl.DataFrame({"list": weights["list"], "term": unpacked(weights["terms"])}), int(weights["lists"]))

    def weights(self) -> Weights:
        return {
            "list": self.patterns["list"].to_numpy(),
            "terms": packed(self.patterns["term"]),
            "lists": np.array(self.lists),
        }

    def matches(self, folded_texts: pl.Series) -> pl.DataFrame:
        """`row`, `list` and `term`, once for each entry found."""
        spaced = " " + folded_texts.str.replace_all(_NOT_A_WORD, " ") + " "
        found = spaced.str.extract_many(self.patterns["term"].unique().to_list(), overlapping=True).list.unique()
        return found.to_frame("term").with_row_index("row").explode("term").join(self.patterns, on="term")

    def counts(self, matches: pl.DataFrame, rows: int) -> Any:
        counts = np.zeros((rows, self.lists), np.float32)
        np.add.at(counts, (matches["row"].to_numpy(), matches["list"].to_numpy()), 1)
        return counts


def quoted_matches(matches: pl.DataFrame, rows: int, most: int = 6) -> pl.Series:
    terms = matches.select("row", pl.col("term").str.strip_chars()).unique().sort("row", "term")
    return joined_by_row(terms.filter(pl.int_range(pl.len()).over("row") < most), rows)
