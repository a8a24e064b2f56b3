"""Each quick way to a verdict or an answer gives what the plain way does."""

import os
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_pipeline.enrich.memory import Remembered, memory_folder, per_distinct
from audit_pipeline.expectations import common
from audit_pipeline.expectations.common import declared_rules, has_parent, same_ads_as
from audit_pipeline.gate import judge
from audit_pipeline.gate.rules import Expect, Rule, at_least, between, equal, not_null, one_of, unique
from audit_pipeline.gate.validate import FailedChecksError, enforce
from audit_pipeline.tables.schema import Column, Table

TABLE = Table("pairs", "enrich", "", ("ad_id", "b"), (Column("ad_id", "text", ""), Column("b", "text", "")))
NUMBERS = st.lists(st.tuples(*[st.sampled_from([None, 0.0, 1.0, 2.0])] * 2), max_size=6)
TEXTS = st.lists(st.tuples(*[st.sampled_from([None, "", "x"])] * 2), max_size=6)


def pairs(rows):
    return pl.DataFrame(rows, schema=TABLE.schema, orient="row")


class Only:
    def __init__(self, frame):
        self.frame = frame

    def read(self, name, columns=None):
        return self.frame.select(columns)


@settings(max_examples=12)
@given(NUMBERS)
def test_distinct_values_get_the_verdict_of_the_whole_table(rows):
    frame = pl.DataFrame(rows, schema={"a": pl.Float64, "b": pl.Float64}, orient="row")
    for expect in (
        *(not_null("a"), between("a", 0, 1), one_of("b", 0, 2), equal("a", "b")),
        *(at_least("a", "b"), at_least("b", "a"), unique("a"), unique("a", "b")),
    ):
        assert judge.holds(expect, frame) == judge._validate(expect, frame, "BOOLEAN_ONLY").success, expect


def test_failing_rows_are_counted_and_named_across_batches(monkeypatch):
    monkeypatch.setattr(judge, "BATCH_ROWS", 40)
    frame = pl.DataFrame({"ad_id": [f"{n:03}" for n in range(100)], "b": [1] * 35 + [9] * 64 + [1]})
    rules = [Rule("small", "", (between("b", 0, 1),)), Rule("last", "", (unique("ad_id"),))]
    with pytest.raises(FailedChecksError) as failure:
        enforce(TABLE, pl.concat([frame, frame.head(1)]), rules, Only(frame))
    (small,), (repeated,) = (verdict.faults for verdict in failure.value.verdicts)
    assert (small.rows, small.examples[0], small.examples[-1]) == (64, "ad_id='035', b=9", "ad_id='044', b=9")
    assert (repeated.rows, repeated.examples) == (2, ("ad_id='000', b=1",) * 2)


def test_an_expectation_on_a_whole_column_sees_every_row():
    frame = pl.DataFrame({"a": [0, 0, 0, 4]})
    mean = Expect("ExpectColumnMeanToBeBetween", {"column": "a", "min_value": 1, "max_value": 1}, "")
    mostly = Expect(one_of("a", 0).name, {**one_of("a", 0).arguments, "mostly": 0.75}, "")
    assert judge.holds(mean, frame)
    assert judge.holds(mostly, frame)


@given(TEXTS, TEXTS)
def test_keys_parents_and_completeness_agree_with_sets(rows, others):
    frame, tables = pairs(rows), Only(pairs(others))
    assert declared_rules(TABLE)[1].evidence(frame, tables).item() == len(rows) - len(set(rows))
    orphans = has_parent("other", "ad_id", "b").evidence(frame, tables).filter(has_parent=False).drop("has_parent")
    assert set(orphans.rows()) == {row for row in rows if None in row or row not in others}
    ids, expected = ({ad_id for ad_id, _ in side} for side in (rows, others))
    found = same_ads_as("other", "").evidence(frame, tables)
    assert (found["is_present"] == found["is_expected"]).all() == (ids == expected and None not in ids)


def test_shares_are_summed_across_slices(monkeypatch):
    monkeypatch.setattr(common, "_ROWS_GROUPED", 2)
    frame = pl.DataFrame({"ad_id": list("abacab"), "share": [0.5, 0.25, 0.25, None, 0.25, None]})
    sums = common.shares_sum_to_one("ad_id").evidence
    assert dict(sums(frame, None).select("ad_id", "sum_of_share").rows()) == {"a": 1, "b": 0.25, "c": None}
    assert sums(frame.clear(), None).is_empty()


@given(TEXTS)
def test_work_sees_each_distinct_row_once_and_every_row_gets_its_answer(rows):
    seen = []

    def work(distinct):
        seen.extend(distinct.rows())
        return pl.DataFrame({"answer": map(repr, distinct.rows())}, schema={"answer": pl.String})

    assert per_distinct(pairs(rows), TABLE.key, work)["answer"].to_list() == list(map(repr, rows))
    assert seen == list(dict.fromkeys(rows))
    seen.clear()
    remembered = Remembered("", work, pl.Schema({"answer": pl.String}), batch_size=2)
    assert remembered.answers(pairs(rows), None)["answer"].to_list() == list(map(repr, rows))
    assert seen == list(dict.fromkeys(rows))


def test_only_the_answers_of_other_code_are_deleted(tmp_path):
    names = ["model-aaaaaaaaaaaa", "notes", "pay-bbbbbbbbbbbb"]
    for name in names:
        (tmp_path / "predictions" / name).mkdir(parents=True)
    folder = memory_folder(tmp_path, "pay", "a" * 12)
    assert sorted(path.name for path in folder.parent.iterdir()) == names[:2]


ASIDE = """
import sys
import polars as pl
from audit_pipeline.gate import judge, validator
from audit_pipeline.gate.rules import between

def verdicts(most):
    frame = pl.DataFrame({"a": [1, 5]})
    return judge.holds(between("a", 0, most), frame), judge.failing_rows(between("a", 0, most), frame, 9)[0]

validator.load_ahead()
assert (verdicts(5), verdicts(4)) == ((True, 0), (False, 1))
assert "great_expectations" not in sys.modules
validator._aside[0].kill()
assert (verdicts(6), verdicts(3)) == ((True, 0), (False, 1))
assert "scipy.stats" not in sys.modules
from great_expectations.expectations.core.expect_column_kl_divergence_to_be_less_than import stats
assert stats.entropy([1, 0]) == 0
"""


@pytest.mark.skipif(os.cpu_count() == 1, reason="there is no second core")
def test_a_second_process_gives_the_verdicts_until_it_dies():
    subprocess.run([sys.executable, "-c", ASIDE], check=True, timeout=300)
