import codecs
import csv
import io

import pytest

from audit_pipeline.errors import AuditError
from audit_pipeline.review.csv_export import write_csv
from audit_pipeline.review.csv_import import Imported, import_csv, is_safe_to_replace
from audit_pipeline.review.csv_rows import read_rows
from audit_pipeline.review.queue import doubt_queue
from audit_pipeline.review.sample import open_sample, unlabelled_items
from audit_pipeline.storage.ledger import read_ledger
from tests.shapes import workbook
from tests.support import saved
from tests.unit.test_review import labelled_ad, recorded, with_ads

FLAT, TWIN, LOAN, JOB = "1234567890123457", "1234567890123458", "23851234567890123", "42"


@pytest.fixture
def study(new_study):
    flat = 'Flat; "cosy",\nto let'
    ads = [
        *(labelled_ad(ad_id, flat, "housing", confidence=0.6, subclasses=["rent"]) for ad_id in (FLAT, TWIN)),
        labelled_ad(LOAN, "=1+1", "credit", confidence=0.7, page_name="@bank", link_title=" -5%", link_description="+"),
        labelled_ad(JOB, "Job", "employment"),
    ]
    return with_ads(new_study, ads)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "labels.csv"


def read(path):
    return list(csv.DictReader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline="")))


def as_text(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([rows[0].keys(), *(row.values() for row in rows)])
    return out.getvalue()


def exported(study, path):
    write_csv(path, doubt_queue(study), None)
    return read(path)


def test_an_export_is_safe_in_a_spreadsheet(study, path):
    flat, loan, _ = exported(study, path)
    assert path.read_bytes().startswith(codecs.BOM_UTF8)
    assert (flat["ad_id"], flat["ads"], flat["text"]) == (f"'{FLAT}", "2", 'Flat; "cosy",\nto let')
    assert (flat["current_label"], flat["current_subclasses"], flat["confidence"]) == ("housing", "rent", "0.600")
    assert flat["correct_label"] == flat["subclasses"] == flat["reviewer"] == ""
    cells = [loan[name] for name in ("text", "page_name", "link_title", "link_description")]
    assert cells == ["'=1+1", "'@bank", "' -5%", "'+"]


def test_an_unedited_export_records_nothing(study, path):
    exported(study, path)
    assert import_csv(study, path, "ana") == Imported(0, 0)
    assert read_ledger(study) == []


@pytest.mark.parametrize(
    ("separator", "encoding", "title"),
    [(",", "utf-8-sig", ""), (";", "cp1252", "sep=;\r\n"), ("\t", "utf-16", ""), (",", "utf-8", '"My, labels\n\n,,\n')],
)
def test_an_export_comes_back_however_it_was_saved(study, path, separator, encoding, title):
    flat, loan, job = exported(study, path)
    flat |= {"correct_label": " Other ", "reviewer": "Zoë", "ad_id": "1.23457E+15"}
    loan |= {"correct_label": "credit", "subclasses": "Mortgage; auto loan", "ad_id": "23851234567890100"}
    rows = [{name.upper().replace("_", " "): cell for name, cell in row.items()} for row in (flat, {}, loan, job)]
    saved(path, (title + as_text(rows, separator)).encode(encoding))
    assert import_csv(study, path, "ana") == Imported(2, 0)
    assert import_csv(study, path, "ana") == Imported(0, 2)
    assert recorded(study, "ad_id label subclasses reviewer") == [
        (FLAT, "other", [], "Zoë"),
        (LOAN, "credit", ["auto_loan", "mortgage"], "ana"),
    ]


def test_an_export_comes_back_as_a_workbook_or_with_na_for_no_label(study, path):
    flat, loan, job = exported(study, path)
    edited = [flat | {"correct_label": "other", "subclasses": "NA"}, loan | {"correct_label": "NA"}, job]
    assert import_csv(study, saved(path, workbook(edited)), "ana") == Imported(1, 0)
    assert import_csv(study, saved(path, as_text(edited).encode()), "ana") == Imported(0, 1)


def test_another_platforms_id_is_found(new_study, path):
    study = with_ads(new_study, [labelled_ad("tiktok:7", "Job", "employment")])
    assert import_csv(study, saved(path, b"ad_id,label\ntiktok:7,other\n"), "ana") == Imported(1, 0)


def test_a_plain_file_labels_each_text_once_and_can_replace_a_label(study, path):
    text = f'ad_id,label\n{FLAT},other\n\'{TWIN},other\n="{LOAN}",credit\nad_id,label\n42.0,political'
    assert import_csv(study, saved(path, text.encode()), "ana") == Imported(3, 0)
    assert import_csv(study, saved(path, b"label,ad_id\nunclear,42\n"), "ana") == Imported(1, 0)
    assert recorded(study) == [(FLAT, "other"), (LOAN, "credit"), (JOB, "political"), (JOB, "unclear")]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",77,other", "no ad '77'"),
        (",1.23457E+15,other", "has lost digits"),
        (",23851234567890100,other", "a spreadsheet has rounded it"),
        (",,other", "no key or ad_id"),
        (",42,jobs", "'jobs' is not a label"),
        (",42,credit,rent", "'rent' is not a subclass of credit"),
        (",42,employment,sales;legal", "at most one job family"),
        (",42,,sales", "subclasses but no label"),
        (",42,credit,mortgage,insurance", "5 cells, and the header 4"),
        (f",{TWIN},other", "it says other, but line 2 calls that text housing"),
        (f",{TWIN},housing,sale", "line 2 gives that text other subclasses"),
        ("text-12,42,other", "is not a key"),
        ("text-0123456789abcdef,42,other", "no ad in this study has the text"),
        (',42,"other', "never ends"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_recorded(study, path, row, cause):
    saved(path, f'key,ad_id,label,subclasses\n,{FLAT},housing,"rent\n"\n{row}\n'.encode())
    with pytest.raises(AuditError, match=rf"labels\.csv.* line 4\b.*{cause}.* Nothing was recorded"):
        import_csv(study, path, "ana")
    assert read_ledger(study) == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b"key,ad_id,current_label\n,42,other\n", "no row names the columns"),
        (b"ad_id,label,Label\n42,other,credit\n", "line 2: the column 'label' occurs twice"),
        (b"PK\x03\x04", "damaged or cut short zip archive or workbook"),
    ],
)
def test_a_file_of_another_kind_is_refused(study, path, data, cause):
    with pytest.raises(AuditError, match=rf"labels\.csv.*{cause}"):
        import_csv(study, saved(path, data), "ana")


def test_a_sample_goes_out_blind_and_comes_back_as_the_samples(study, path):
    import_csv(study, saved(path, b"ad_id,label\n42,other\n"), "ana")
    sample = open_sample(study, 10, 0)
    write_csv(path, unlabelled_items(study, sample), sample["sample_id"])
    for hint in ("housing", "credit", "employment", "other", "telltale", "0.6", "facebook"):
        assert hint not in path.read_text("utf-8")
    saved(path, as_text([row | {"correct_label": "other"} for row in read(path)]).encode())
    assert import_csv(study, path, "ana") == Imported(3, 0)
    assert len(unlabelled_items(study, sample)) == 3
    assert import_csv(study, path, "ana", "person") == Imported(3, 0)
    assert import_csv(study, path, "ana", "person") == Imported(0, 3)
    assert recorded(study, "sample_id") == [(None,), *[(sample["sample_id"],)] * 6]
    assert unlabelled_items(study, sample) == []
    saved(path, path.read_bytes().replace(sample["sample_id"].encode(), b"abc"))
    with pytest.raises(AuditError, match="line 2: this study has no sample abc"):
        import_csv(study, path, "ana")


def test_each_reviewer_has_a_label_of_their_own(study, path):
    saved(path, f"ad_id,label,reviewer\n42,other,\n42,other,ben\n{LOAN},credit,\n{LOAN},other,ben\n".encode())
    assert import_csv(study, path, "ana", "person") == Imported(4, 0)
    assert import_csv(study, path, "ana", "person") == Imported(0, 4)
    assert import_csv(study, saved(path, f"ad_id,label\n{LOAN},credit\n".encode()), "ben", "person") == Imported(1, 0)
    assert recorded(study, "is_disputed is_informed") == [*[(False, False)] * 4, (False, True)]


def test_a_file_is_safe_to_replace_once_its_labels_are_recorded(study, path):
    assert is_safe_to_replace(study, path)
    assert not is_safe_to_replace(study, saved(path, b"my notes\n"))
    assert not is_safe_to_replace(study, saved(path, b"ad_id,label\n42,other\n"))
    import_csv(study, path, "ana")
    assert is_safe_to_replace(study, path)


def test_a_stray_quote_does_not_give_an_ad_the_next_rows_label(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_bytes(b'ad_id,text,label\n1,"open,other\n2,"shut",housing\n')
    with pytest.raises(AuditError, match="line 2 is not valid CSV"):
        read_rows(path)
