"""Each kind of expectation, run by Great Expectations, fails exactly the rows that plain Python does."""

import gc
import re
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_pipeline.assets.graph import STEPS
from audit_pipeline.expectations.common import declared_rules, has_parent, same_ads_as
from audit_pipeline.gate import rules, validate
from audit_pipeline.gate.data_docs import write_data_docs
from audit_pipeline.gate.rules import Expect, Rule
from audit_pipeline.gate.validate import FailedChecksError, enforce
from audit_pipeline.tables.common import AD_ID, AGE
from audit_pipeline.tables.schema import Column, Table
from tests.manual import example_arguments
from tests.support import Given, adaudit

NUMBERS = Table("numbers", "enrich", "", ("a",), (Column("a", "number", ""), Column("b", "number", "")))
TEXTS = Table("texts", "enrich", "", ("ad_id", "b"), (Column("ad_id", "text", ""), Column("b", "text", "")))
CELLS = Table("cells", "enrich", "", ("ad_id",), (AD_ID, AGE, Column("share", "share", "")))


def pairs_of(*values):
    return st.lists(st.tuples(*[st.sampled_from([None, *values])] * 2), max_size=6)


def frame_of(table, rows):
    return pl.DataFrame(rows, schema=table.schema, orient="row")


def verdicts(table, rows, suite, **tables):
    try:
        return enforce(table, frame_of(table, rows), suite, Given(**tables))
    except FailedChecksError as error:
        return error.verdicts


@settings(max_examples=6)
@given(pairs_of(0.0, 1.0, 2.0))
def test_each_expectation_fails_the_rows_that_it_should(rows):
    def group(a):
        return [b for other, b in rows if other == a and b is not None]

    cases = [
        (rules.not_null("a"), lambda a, b: a is None),
        (rules.not_null("a", "b"), lambda a, b: None in (a, b)),
        (rules.null("a").where("b > 0"), lambda a, b: a is not None and bool(b)),
        (rules.known_exactly_where("b > 0", "a"), lambda a, b: (a is not None) != bool(b)),
        (rules.between("a + b", 0, 1), lambda a, b: None not in (a, b) and a + b > 1),
        (rules.one_of("b", 0, 2).where("a <> 1"), lambda a, b: b == 1 and a in (0, 2)),
        (rules.equal("a", "b"), lambda a, b: a != b),
        (rules.close("a", "b", 1), lambda a, b: a != b and (None in (a, b) or abs(a - b) > 1)),
        (rules.different("a", "b"), lambda a, b: a == b and a is not None),
        (rules.at_least("a", "b"), lambda a, b: None not in (a, b) and a < b),
        (rules.in_order(("a", "b")), lambda a, b: None not in (a, b) and a > b),
        (rules.unique("a", "b"), lambda a, b: rows.count((a, b)) > 1),
        (rules.sum_to_one("b", per=["a"]), lambda a, b: bool(group(a)) and sum(group(a)) != 1),
    ]
    suite = [Rule(str(number), "", (expect,)) for number, (expect, _) in enumerate(cases)]
    for verdict, (expect, fails) in zip(verdicts(NUMBERS, rows, suite), cases, strict=True):
        due = sum(fails(*row) for row in rows)
        assert [fault.rows for fault in verdict.faults] == [due] * bool(due), expect
        assert verdict.rows_checked == len(rows)


@settings(max_examples=10)
@given(pairs_of("", "x"), pairs_of("", "x"))
def test_parents_and_completeness_agree_with_sets(rows, others):
    suite = [has_parent("other", "ad_id", "b"), same_ads_as("other", "")]
    parents, complete = verdicts(TEXTS, rows, suite, other=frame_of(TEXTS, others))
    assert sum(fault.rows for fault in parents.faults) == len({row for row in rows if None in row or row not in others})
    ids, due = ({ad_id for ad_id, _ in side} for side in (rows, others))
    assert complete.passed == (ids == due and None not in ids)


def test_a_declaration_is_checked_on_every_row_and_failures_are_named_in_order():
    rows = [(f"{n:02}", "55+", 2.0 if n > 20 else 1.0) for n in reversed(range(40))]
    rows += [(None, "18-24", None), ("00", "old", float("nan"))]
    schema, key = verdicts(CELLS, rows, declared_rules(CELLS))
    assert (schema.rows_checked, key.rows_checked) == (42, 42)
    missing, unlisted, outside = schema.faults
    assert (missing.examples, unlisted.examples) == (("ad_id=NULL",), ("ad_id='00', age='old'",))
    assert (outside.rows, outside.examples[:2]) == (20, ("ad_id='00', share=nan", "ad_id='21', share=2.0"))
    assert str(outside).endswith("ad_id='29', share=2.0; ...")
    assert key.faults[0].examples == ("ad_id='00'",) * 2


def test_any_expectation_of_the_library_can_be_used_and_one_that_breaks_fails():
    mean = Expect("ExpectColumnMeanToBeBetween", {"column": "a", "min_value": 1, "max_value": 1}, "the mean is off")
    suite = [
        Rule("mean", "", (mean,)),
        Rule("query", "", (mean,), "from nowhere"),
        Rule("type", "", (rules.between("t", 0, 1),), "select 'text' as t"),
    ]
    assert verdicts(NUMBERS, [(0.0, 0.0), (2.0, 0.0)], suite)[0].passed
    off, *broken = (str(verdict.faults[0]) for verdict in verdicts(NUMBERS, [(0.0, 0.0)], suite))
    assert off == "the mean is off"
    assert all(fault.startswith("could not be checked") for fault in broken)


MAY, JUNE = datetime(2024, 5, 1), datetime(2024, 6, 1)
RECORD = {"ad_id": "1", "source_sha256": "s", "position": 2}
SEARCH = {"query_id": "q", "window_start": MAY, "window_end": MAY}
INPUTS = {
    "observations": [RECORD | {"rank": 1}, RECORD | {"position": 1, "rank": 2}],
    "api_slices": [SEARCH | {"pull_id": pull, "status": pull} for pull in ("complete", "incomplete")],
    "ad_queries": [{"ad_id": "2", "pull_id": "complete"}],
}
CHANGE = {"earlier_source_sha256": "s", "earlier_position": 1, "earlier_value": "a", "later_value": "b"}
ABSENCE = {"missing_pull_id": "complete", "missing_at": JUNE, "last_seen_anywhere_at": MAY}
PAIR = {"a_women": 60, "a_men": 40, "b_women": 40, "b_men": 60, "z": 8**0.5, "p_value": 0.005, "p_value_adjusted": 0.01}
REFUSAL = {"file_name": "a.csv", "cause": "It is empty.", "status": "lacking"}
RANKED = {"platform": "meta", "top_k": 5, "audience_group": "female", "top_share": 1.0, "overall_share": 1.0}


@pytest.mark.parametrize(
    ("name", "good", "damages"),
    [
        ("ad_changes", RECORD | CHANGE, [{"earlier_position": 2}, {"earlier_position": 9}, {"later_value": "a"}]),
        (
            "vanished_ads",
            RECORD | SEARCH | ABSENCE,
            [
                {"missing_pull_id": "incomplete"},
                {"query_id": "x"},
                {"ad_id": "2"},
                {"missing_at": datetime(2020, 1, 1)},
            ],
        ),
        ("paired_tests", PAIR, [{"z": -(8**0.5)}, {"z": None}, {"reason": "Too few."}, {"p_value_adjusted": 0.001}]),
        ("refused_files", REFUSAL, [{"cause": ""}, {"status": "imported"}]),
        ("corrections", {"text_sha256": "t", "is_current": True}, [{"is_current": False}]),
        ("pay_rank_exposure", RANKED, [{"top_share": 0.5}, {"overall_share": None}]),
    ],
)
def test_the_last_rule_of_a_table_that_is_often_empty_catches_bad_rows(name, good, damages):
    tables = {other: pl.DataFrame(rows, STEPS[other].table.schema) for other, rows in INPUTS.items()}
    table, rule = STEPS[name].table, STEPS[name].rules[-1]
    enforce(table, pl.DataFrame([good], table.schema), [rule], Given(**tables))
    for damage in damages:
        with pytest.raises(FailedChecksError, match="in 1 row"):
            enforce(table, pl.DataFrame([good | damage], table.schema), [rule], Given(**tables))


def test_threads_get_their_own_verdicts():
    suite = [Rule("given", "", (rules.not_null("a", "b"),))]
    with ThreadPoolExecutor(2) as pool:
        passed = pool.map(lambda b: verdicts(NUMBERS, [(0.0, b)], suite)[0].passed, [None, 1.0] * 10)
    assert list(passed) == [False, True] * 10


def test_data_docs_show_a_failure_and_no_text_from_the_data(tmp_path):
    good, bad = (frame_of(TEXTS, [("1", text)]) for text in ("x", "<img src=x onerror=alert(1)>"))
    rule = Rule("plain", "", (rules.one_of("b", "x"), rules.not_null("ad_id", "b").where("b <> '<u>'")))
    assert write_data_docs([("texts", [rule], [good, bad]), ("unbuilt", [rule], [])], tmp_path) == ["texts"]
    contents = (tmp_path / "index.html").read_text()
    assert re.findall(r">(passed|FAILED|not validated)", contents) == ["passed", "FAILED", "not validated"]
    pages = "".join((tmp_path / link).read_text() for link in re.findall(r'href="(.+?)"', contents))
    assert "&lt;u&gt;" in pages
    assert not re.search("onerror|<u>", pages)


def test_the_command_validates_every_table_and_leaves_the_record_alone(study):
    ledger = study.ledger.read_bytes()
    index = study.derived / "checks" / "index.html"
    assert adaudit(study, *example_arguments("adaudit checks")).stdout.strip() == str(index)
    results = dict(re.findall(r">([\w.]+)</a><td>.*?(passed|FAILED|not validated)", index.read_text()))
    assert set(results.values()) == {"passed"}
    assert {"ads", "ads.complete", "observations.records_add_up", "report.cells_match"} <= results.keys()
    assert study.ledger.read_bytes() == ledger


def test_the_checked_parts_of_a_large_table_do_not_pile_up_in_memory(monkeypatch):
    to_pandas, frames = validate.to_pandas, []

    def watched(*arguments):
        frame = to_pandas(*arguments)
        frames.append(weakref.ref(frame))
        return frame

    monkeypatch.setattr(validate, "to_pandas", watched)
    # Only an expectation with a condition keeps its frame alive.
    suite = [Rule("positive", "", (rules.between("a", 0, 10_000).where("b >= 0"),))]
    gc.disable()
    try:
        for part in range(8):
            verdicts(NUMBERS, [(number, part) for number in range(8000)], suite)
        assert len(frames) == 8
        # A process keeps the first frame that it checks, and the last two are within the limit.
        assert [frame() is None for frame in frames[1:-2]] == [True] * 5
    finally:
        gc.enable()
