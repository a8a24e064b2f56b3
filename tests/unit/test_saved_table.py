import pytest

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.saved_table import read_table
from tests.shapes import parquet, workbook
from tests.support import saved

COLUMNS = {"group": ["Größe", "group"], "people": [], "share": []}
ROWS = [{"Größe": "a", "People": 1234, "share": 0.125}, {"Größe": "b", "People": None, "share": 0.00091}]


def read(tmp_path, data):
    rows = read_table(saved(tmp_path / "t.csv", data), COLUMNS, {"group", "share"}.issubset)
    return [(row.text("group"), row.count("people"), row.number("share")) for row in rows]


@pytest.mark.parametrize(
    "write",
    [
        lambda: b'group,people,share\na,"1,234",0.125\nb,,9.1e-4',
        lambda: "Title\n\n GRÖßE ;People;Share\n;;\na;1.234;12,5 %\nb;NA;0,00091\n".encode("cp1252"),
        lambda: "share\tgroup\tpeople\r\n12.5%\ta\t1 234\r\n.00091\tb\tn/a\r\n".encode("utf-16"),
        lambda: workbook(ROWS),
        lambda: parquet(ROWS),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, write):
    assert read(tmp_path, write()) == [("a", 1234, 0.125), ("b", None, 0.00091)]


def test_other_numbers_settle_whether_a_mark_is_for_decimals(tmp_path):
    assert read(tmp_path, b"group;share\na;1.234\nb;0,5\n")[0][2] == 1234
    assert read(tmp_path, b"group;share\na;1.234\nb;0.5\n")[0][2] == 1.234


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"group;share\na;1.234\n", "line 2: share: '1.234' may have decimals or thousands"),
        (b"\r\n", "it is empty"),
        (b"group,share\na,lots\n", "line 2: share: 'lots' is not a number"),
        (b"group,share\na,1e999\n", "line 2: share: '1e999' is not a number"),
        (b"group,share\na,0,5\n", "line 2: it has 3 cells"),
        (b"group,people\na,1\n", "no row names the columns that are needed"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, data, cause):
    with pytest.raises(AuditError, match=rf"t\.csv.*{cause}"):
        read(tmp_path, data)


def test_a_count_with_decimals_is_not_taken_for_thousands(tmp_path):
    assert read(tmp_path, b"group,people,share\na,40.000,0.5\nb,1234.000,0.5\n") == [("a", 40, 0.5), ("b", 1234, 0.5)]
    with pytest.raises(AuditError, match=r"People: '1\.2340' is not a count"):
        read(tmp_path, workbook([ROWS[0] | {"People": 1.234}]))


def test_no_second_sheet_is_passed_over(tmp_path):
    with pytest.raises(AuditError, match="sheet 'Data 1' and sheet 'Data 2' each have the columns"):
        read(tmp_path, workbook(ROWS[:1], ROWS[1:]))
