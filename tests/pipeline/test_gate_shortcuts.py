"""Remembered answers are those that the plain way gives."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.enrich.memory import Remembered, memory_folder, per_distinct

TEXTS = st.lists(st.tuples(*[st.sampled_from([None, "", "x"])] * 2), max_size=6)
KEY = ("ad_id", "b")


def pairs(rows):
    return pl.DataFrame(rows, schema=dict.fromkeys(KEY, pl.String), orient="row")


@given(TEXTS)
def test_work_sees_each_distinct_row_once_and_every_row_gets_its_answer(rows):
    seen = []

    def work(distinct):
        seen.extend(distinct.rows())
        return pl.DataFrame({"answer": map(repr, distinct.rows())}, schema={"answer": pl.String})

    assert per_distinct(pairs(rows), KEY, work)["answer"].to_list() == list(map(repr, rows))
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
