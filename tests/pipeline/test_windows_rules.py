import duckdb

from audit_pipeline import open_study
from audit_pipeline.evidence.bag import fits_windows
from audit_pipeline.storage.sql import literal
from audit_pipeline.storage.study import _LONGEST_PATH_WITHIN
from tests.histories import UNCHECKED, add_file, build
from tests.records import JOB, ad
from tests.windows import refuse_open_files


def test_a_study_is_updated_while_a_notebook_holds_its_database(study, monkeypatch):
    refuse_open_files(monkeypatch)
    with duckdb.connect() as notebook:
        notebook.execute(f"ATTACH {literal(str(study.database))} AS audit (READ_ONLY)")
        add_file(study, [ad(99, JOB)])
        assert {"audit_duckdb", "report"} <= build(study, UNCHECKED).keys()
        assert (len(notebook.sql("FROM audit.ads").fetchall()), open_study(study.root).table("ads").height) == (5, 6)
    names = [path.relative_to(study.root).as_posix() for path in study.root.rglob("*")]
    assert [name for name in names if name.endswith(".old") or not fits_windows(name)] == []
    assert max(map(len, names)) < _LONGEST_PATH_WITHIN
