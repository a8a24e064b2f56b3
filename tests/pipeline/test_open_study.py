import json
import shutil
import subprocess
import sys

import nbclient
import nbformat
import polars as pl
import psutil
import pytest

from audit_pipeline import open_study
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.files import sha256_file
from audit_pipeline.storage.manifest import read_manifest, write_manifest
from tests.histories import UNCHECKED, add_file, build
from tests.records import JOB, ad
from tests.support import ROOT, query

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_a_table_comes_whole_as_a_frame_and_synthetic_ads_are_called_so(demo):
    with pytest.warns(UserWarning, match="Synthetic data") as warned:
        tables = open_study(str(demo.root))
    assert [warning.filename for warning in warned] == [__file__]
    for name in ("findings", "class_skew", "sources", "api_slices"):
        frame = tables.table(name)
        assert isinstance(frame, pl.DataFrame)
        assert frame.rows() == query(demo, f"from {name}") != []


def test_values_stay_values_and_the_study_may_be_named_in_any_usual_way(built, monkeypatch):
    monkeypatch.chdir(built.root.parent)
    for tables in (open_study(), open_study("study"), open_study(built.database)):
        assert tables.table(" ADS").height == 5
    assert tables.sql("select ? as said", ["'; drop table ads"]).to_dicts() == [{"said": "'; drop table ads"}]
    assert tables.sql("select ad_id from ads where ad_id = $id", {"id": "1"}).rows() == [("1",)]


def test_mistakes_are_explained_and_nothing_can_be_written(study, new_study, tmp_path):
    tables, before = open_study(study.root), sha256_file(study.database)
    for text, told in {
        "delete from ads": "read-only",
        f"copy ads to '{tmp_path}/ads.csv'": "read-only",
        "select 1; select 2": "Give one query",
        "select no_such from ads": "no_such",
        f"from read_text('{study.config}')": "disabled",
    }.items():
        with pytest.raises(AuditError, match=told):
            tables.sql(text)
    with pytest.raises(AuditError, match=r"no table 'finding'\. Did you mean findings"):
        tables.table("finding")
    assert sha256_file(study.database) == before
    with pytest.raises(AuditError, match="There is no study in"):
        open_study(new_study.root)
    assert not new_study.root.exists()
    with pytest.raises(AuditError, match="has not been built"):
        open_study(new_study.create().root)


def test_no_file_stays_open_and_tables_that_are_behind_are_called_so(study, demo, tmp_path):
    tables = open_study(study.root)
    ads = tables.table("ads")
    assert [file.path for file in psutil.Process().open_files() if file.path.startswith(str(study.root))] == []

    add_file(study, [ad(99, JOB)])
    with pytest.warns(UserWarning, match=r"newer entries \(import\)"):
        open_study(study.root)
    build(study, dict(list(UNCHECKED.items())[: list(UNCHECKED).index("sources") + 1]))
    with pytest.warns(UserWarning, match="has not reached the database"):
        open_study(study.root)

    manifest = read_manifest(study)
    manifest.failures["ad_skew"] = "A check failed."
    write_manifest(study, manifest)
    with pytest.warns(UserWarning, match="build ad_skew failed"):
        open_study(study.root)

    shutil.copyfile(demo.database, tmp_path / "newer").replace(study.database)
    assert (ads.height, tables.sql("select count(*) from ads").rows()) == (5, query(demo, "select count(*) from ads"))


def test_opening_a_study_loads_none_of_the_pipelines_libraries(built):
    code = """if True:
        import sys
        from audit_pipeline import open_study
        assert not {"polars", "duckdb"} & {*sys.modules}
        open_study(sys.argv[1]).table("ads")
        assert not {"dagster", "great_expectations", "sklearn", "scipy"} & {*sys.modules}
    """
    subprocess.run([sys.executable, "-c", code, built.root], cwd=ROOT, check=True)


def test_the_example_notebook_runs_in_jupyter_and_gives_the_studys_figures(demo, monkeypatch, tmp_path):
    notebook = nbformat.read(ROOT / "docs/examples/first-look.ipynb", as_version=4)
    told = "import json; print(json.dumps([gaps.select('label', 'share').rows(), ads['ad_id'].to_list()]))"
    notebook.cells.append(nbformat.v4.new_code_cell(told))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    nbclient.execute(notebook, cwd=str(demo.root.parent))
    opened, findings, _, _, meaning, last = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")

    confirmed = query(demo, "select sentence, page_id, ad_ids from findings where status = 'confirmed' order by rank")
    gaps, ads = json.loads(last[0].text)
    assert "Synthetic data" in opened[0].text
    assert "".join(output.text for output in findings).splitlines()[::3] == [row[0] for row in confirmed[:3]]
    assert ads == sorted(next(ad_ids for _, page_id, ad_ids in confirmed if page_id))
    assert dict(gaps)["credit"] < 0.5 < dict(gaps)["housing"]
    assert "shape: (1, " in meaning[0].data["text/plain"]
