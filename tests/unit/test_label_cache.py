import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.enrich import cache, classifier, training
from audit_pipeline.enrich.cache import CachedWork, cache_folder, per_distinct
from audit_pipeline.enrich.loaded import loaded_once
from audit_pipeline.storage import versions

ANSWER = pl.Schema({"answer": pl.String})
TEXT = st.sampled_from([None, "", "a", "b", "ab", "null"])


class Work:
    def __init__(self):
        self.seen = []

    def __call__(self, questions):
        self.seen.extend(questions.rows())
        return pl.DataFrame({"answer": map(repr, questions.rows())}, schema=ANSWER)

    def ask(self, numbers, folder):
        """The numbers that had to be worked out, once every answer is found right."""
        before, questions = len(self.seen), pl.DataFrame({"number": numbers})
        answers = CachedWork("", self, ANSWER, batch_size=10).answers(questions, folder)
        assert answers["answer"].to_list() == list(map(repr, questions.rows()))
        return [number for (number,) in self.seen[before:]]


@given(st.lists(st.tuples(TEXT, TEXT), max_size=12))
def test_work_sees_each_distinct_row_once_and_every_row_gets_its_answer(rows):
    frame, grouped, cached = pl.DataFrame(rows, {"a": pl.String, "b": pl.String}, orient="row"), Work(), Work()
    assert per_distinct(frame, ["a", "b"], grouped)["answer"].to_list() == list(map(repr, rows))
    assert CachedWork("", cached, ANSWER, batch_size=2).answers(frame, None)["answer"].to_list() == [*map(repr, rows)]
    assert grouped.seen == cached.seen == list(dict.fromkeys(rows))


def test_a_lookup_opens_only_the_files_with_its_answers_and_hashes_each_once(tmp_path, monkeypatch):
    folder, hashed, sha256_file = tmp_path / "odd [name]*", [], cache.sha256_file
    monkeypatch.setattr(cache, "sha256_file", lambda path: hashed.append(path) or sha256_file(path))
    Work().ask(range(50), folder)
    earlier = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    assert Work().ask([3, 50, 7], folder) == [50]
    assert Work().ask([4, 49], folder) == []
    assert len(hashed) == 2
    assert {path: path.stat().st_mtime_ns for path in earlier} == earlier


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_or_missing_file_costs_only_its_own_answers(tmp_path, seed):
    draw = random.Random(seed)
    Work().ask(range(30), tmp_path)
    assert Work().ask(range(30), tmp_path) == []
    first, second, _ = sorted(tmp_path.glob(draw.choice(["*.parquet", "*.index"])))
    data = first.read_bytes()
    first.unlink()
    if damaged := [None, data[:-3], second.read_bytes(), b"\0" * 80][seed % 4]:
        first.write_bytes(damaged)
    assert len(Work().ask(range(30), tmp_path)) <= 10
    assert Work().ask(range(30), tmp_path) == []


def test_parts_share_a_cache_and_a_model_at_once(tmp_path):
    loads = []

    def label(start):
        Work().ask(range(start, start + 40), tmp_path)
        return loaded_once(tmp_path, lambda: loads.append(start) or Work())

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(label, range(0, 80, 10)))) == len(loads) == 1
    assert Work().ask(range(110), tmp_path) == []


def test_only_the_answers_of_other_code_are_deleted(tmp_path):
    kept = [cache_folder(tmp_path, "pay", "aaaa"), cache_folder(tmp_path, "wording", "bbbb")]
    for folder in (*kept, kept[0].with_name("cccc")):
        folder.mkdir(parents=True)
    assert cache_folder(tmp_path, "pay", "aaaa") == kept[0]
    assert sorted(tmp_path.glob("*/*/*")) == kept


@pytest.mark.parametrize("edited", ["models/linear.py", "models/shipped", "words", "job_titles", "corpus", "pay.py"])
def test_the_version_of_the_labels_covers_what_the_model_is_made_from_and_not_the_whole_stage(monkeypatch, edited):
    version = partial(versions.module_version.__wrapped__, classifier.__name__, training.__name__)
    before, of_file, path = version(), versions._file_version, Path(classifier.__file__).parent / edited
    monkeypatch.setattr(versions, "_file_version", lambda file: "edited" if file == path else of_file(file))
    assert (version() == before) == (edited == "pay.py")
