"""The study folder, its ledger and its raw store."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from audit_pipeline.errors import AuditError
from audit_pipeline.raw import importing, register
from audit_pipeline.raw.limits import LARGEST_FILE
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.raw.refusals import refusal
from audit_pipeline.raw.store import raw_path, read_raw
from audit_pipeline.storage.files import failed_to_write, sha256_bytes, written_aside
from audit_pipeline.storage.ledger import append_entry, head_path, read_ledger
from audit_pipeline.storage.ledger import as_lines as ledger_lines
from audit_pipeline.storage.named_files import named_files
from audit_pipeline.storage.stamps import Stamps
from tests.records import TOKEN, ad, as_page
from tests.support import saved


def imported(study, *paths, **options):
    staged = importing.stage_files(study.create(), paths, ImportOptions(**options))
    importing.admit(study, "test", staged)
    return staged


def sources(study):
    return list(register.registered_sources(read_ledger(study)).values())


def test_concurrent_appends_make_one_chain(new_study):
    new_study.create()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: append_entry(new_study, "note", {"n": n}), range(12)))
    entries = read_ledger(new_study)
    assert [entry["position"] for entry in entries] == list(range(1, 13))
    assert sorted(entry["n"] for entry in entries) == list(range(12))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: [lines[0], lines[1].replace('"n": 1', '"n": 7'), lines[2]], "line 2: it was changed"),
        (lambda lines: lines[1:], "line 1: an entry before it was removed"),
        (lambda lines: [*lines[:2], lines[2][:20]], "line 3: it is not a ledger entry"),
        (lambda lines: [lines[0].replace('"format": 1', '"format": 9')], "format 9.*Upgrade"),
    ],
)
def test_a_damaged_ledger_is_named(new_study, damage, message):
    for n in range(3):
        append_entry(new_study.create(), "note", {"n": n})
    new_study.ledger.write_text("\n".join(damage(new_study.ledger.read_text().splitlines())))
    with pytest.raises(AuditError, match=message):
        read_ledger(new_study)


def test_an_entry_cut_at_any_byte_is_passed_over_and_then_cut_off(new_study):
    first = append_entry(new_study.create(), "note", {"n": 0})
    before, head = new_study.ledger.read_bytes(), head_path(new_study).read_bytes()
    second = append_entry(new_study, "note", {"n": {"é": "}"}})
    line = new_study.ledger.read_bytes().removeprefix(before)
    for size in range(len(line) - 1):
        head_path(new_study).write_bytes(head)
        new_study.ledger.write_bytes(before + line[:size] + b"\0" * (size % 3))
        assert read_ledger(new_study) == [first]
    for tail, kept in ((line[:1], [first]), (line[:-2], [first]), (line[:-1], [first, second])):
        head_path(new_study).write_bytes(head)
        new_study.ledger.write_bytes(before + tail)
        assert read_ledger(new_study) == kept
        added = append_entry(new_study, "note", {})
        assert new_study.ledger.read_bytes() == ledger_lines([*kept, added])
        assert "follows_loss_of" not in added
    for tail in (b"x", line[:-1] + b"x", line[:50] + b"\n"):
        head_path(new_study).write_bytes(head)
        new_study.ledger.write_bytes(before + tail)
        with pytest.raises(AuditError, match="line 2: it is not a ledger entry"):
            read_ledger(new_study)


def test_appending_neither_reads_nor_replaces_a_ledger_that_was_read(new_study, monkeypatch):
    append_entry(new_study.create(), "note", {})
    read_ledger(new_study)
    inode, read, read_bytes = new_study.ledger.stat().st_ino, [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.append(path) or read_bytes(path))
    for _ in range(3):
        append_entry(new_study, "note", {})
        assert new_study.ledger.stat().st_ino == inode
    assert new_study.ledger not in read
    assert len(read_ledger(new_study)) == 4


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_entry_does_not_reach_a_file_that_the_ledger_is_linked_to(new_study, tmp_path, link):
    append_entry(new_study.create(), "note", {})
    other = new_study.ledger.rename(tmp_path / "other.jsonl")
    link(new_study.ledger, other)
    append_entry(new_study, "note", {})
    assert (len(read_ledger(new_study)), other.read_text().count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("format = 2", "format 2.*Upgrade"),
        ("format = 1\n[clasifier]", "'clasifier' is not a setting"),
        ("format =", "not valid TOML.*line 1"),
    ],
)
def test_a_config_that_cannot_be_used_is_named(new_study, config, message):
    saved(new_study.config, f"{config}\n".encode())
    with pytest.raises(AuditError, match=message):
        new_study.open()


def test_a_folder_with_someone_elses_report_is_not_taken_over(new_study):
    saved(new_study.report, b"mine")
    with pytest.raises(AuditError, match="would overwrite"):
        new_study.create()


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    target = saved(tmp_path / "file", b"old")
    with pytest.raises(KeyboardInterrupt), written_aside(target) as temporary:
        temporary.write_bytes(b"half")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_pages_that_differ_only_in_their_token_are_stored_once(new_study, tmp_path):
    pages = [as_page([ad(1, ad_snapshot_url=f"?id=1&access_token={token}")]) for token in (TOKEN, "other", "REMOVED")]
    staged = imported(new_study, *(saved(tmp_path / f"{n}.json", page) for n, page in enumerate(pages)))
    (source,) = sources(new_study)
    assert (source.sha256, source.file_names) == (sha256_bytes(pages[2]), ["0.json", "1.json", "2.json"])
    assert read_raw(new_study, source.sha256) == pages[2]
    assert [(f["tokens_removed"], f["original_sha256"]) for f in staged.files] == [
        (n, sha256_bytes(p)) for n, p in zip((1, 1, 0), pages, strict=True)
    ]


def test_importing_again_repairs_a_damaged_copy(new_study, tmp_path):
    path = saved(tmp_path / "a.json", as_page([ad(1)]))
    sha256 = imported(new_study, path).files[0]["sha256"]
    raw_path(new_study, sha256).write_bytes(b"damaged")
    assert read_raw(new_study, sha256) is None
    imported(new_study, path)
    assert read_raw(new_study, sha256) == path.read_bytes()


def test_a_folder_is_taken_as_it_is(new_study, tmp_path):
    files = {
        "a.json": as_page([ad(1)]),
        "deep/last.json": b'{"data": []}',
        "notes.txt": b"hello",
        ".hidden": b"",
        "cut.json": b"[{",
    }
    for name, data in files.items():
        saved(tmp_path / name, data)
    imported(new_study, tmp_path)
    staged = imported(new_study, tmp_path)  # The study now lies in the folder too.
    assert [file["name"] for file in staged.files] == ["a.json"]
    assert [message.split(": ")[0].removeprefix(f"{tmp_path}/") for message in staged.skipped] == [
        "study",
        "notes.txt",
        "deep/last.json",
    ]
    assert staged.refused == [f"{tmp_path}/cut.json: it is cut short at line 1, column 3."]


def test_a_file_that_is_mostly_rejects_is_not_stored(new_study, tmp_path):
    with pytest.raises(AuditError, match=r"bad\.json: only 1 of its 3 records can be read.*record 2: id: 'unknown'"):
        imported(new_study, saved(tmp_path / "bad.json", as_page([ad(1), ad("unknown"), ad("unknown")])))
    assert not new_study.raw.exists()
    assert not list(new_study.derived.rglob("*.parquet"))


def test_a_file_past_the_limit_is_refused_unread(new_study, tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    with pytest.raises(AuditError, match=rf"big\.json: it has {LARGEST_FILE + 1:,} bytes"):
        imported(new_study, tmp_path / "big.json")
    assert refusal(tmp_path / "big.json", "", "too large")["original_sha256"] is None


def test_a_parallel_import_equals_a_serial_one(new_study, tmp_path, monkeypatch):
    paths = [saved(tmp_path / f"{n}.json", as_page([ad(n + 1)])) for n in range(3)] + [
        saved(tmp_path / "empty.json", b"")
    ]
    with monkeypatch.context() as patch:
        patch.setattr(importing, "_WORTH_SPREADING", 0)
        parallel = imported(new_study, *paths)
    assert parallel == imported(new_study, *paths)
    assert (len(parallel.files), len(parallel.refused)) == (3, 1)


def test_a_country_is_kept_until_another_is_given(new_study, tmp_path):
    path = saved(tmp_path / "a.json", as_page([ad(1)]))
    found = []
    for country in ("uk", None, "US"):
        imported(new_study, path, country=country)
        found.append(sources(new_study)[0].country)
    assert found == ["GB", "GB", "US"]
    with pytest.raises(AuditError, match="'ZZ' is not a two-letter ISO country code"):
        ImportOptions("ZZ")


def test_a_source_is_found_by_file_name_or_hash_unless_that_is_ambiguous(new_study, tmp_path):
    one, other = (saved(tmp_path / folder / "a.json", as_page([ad(n)])) for n, folder in enumerate("xy", 1))
    imported(new_study, one, other)
    sha256 = sha256_bytes(other.read_bytes())
    assert register.find_source(new_study, str(other)).sha256 == sha256
    assert register.find_source(new_study, sha256[:8].upper()).sha256 == sha256
    with pytest.raises(AuditError, match="matches 2 sources"):
        register.find_source(new_study, "a.json")
    with pytest.raises(AuditError, match="was not imported"):
        register.find_source(new_study, str(saved(tmp_path / "a.json", as_page([ad(3)]))))
    with pytest.raises(AuditError, match="No source"):
        register.find_source(new_study, sha256[:2])


def test_real_data_supersedes_synthetic_data(new_study, tmp_path):
    imported(new_study, saved(tmp_path / "demo.json", as_page([ad(1, synthetic=True)])))
    assert [source.status for source in sources(new_study)] == ["active"]
    imported(new_study, saved(tmp_path / "real.json", as_page([ad(2)])))
    assert {source.file_names[0]: source.status for source in sources(new_study)} == {
        "demo.json": "superseded",
        "real.json": "active",
    }


def test_a_lost_ledger_is_not_taken_for_an_empty_study(new_study, tmp_path):
    imported(new_study, saved(tmp_path / "a.json", as_page([ad(1)])))
    new_study.ledger.unlink()
    with pytest.raises(AuditError, match=r"ledger\.jsonl is missing"):
        read_ledger(new_study.create())


def test_a_sections_name_is_read_in_any_letter_case(new_study):
    saved(new_study.config, b"Format = 1\n[Augmenters.mine]\nstrip = true\n")
    assert new_study.open().settings()["augmenters"] == {"mine": {"strip": True}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_config_is_read_as_any_editor_saves_it(new_study, encoding):
    saved(new_study.config, 'format = 1\r\n[collect]\r\nterms = "Größe"\r\n'.encode(encoding))
    assert new_study.open().section("collect") == {"terms": "Größe"}


def test_an_edit_is_seen_in_a_ledger_that_this_process_has_checked_before(new_study):
    for n in range(3):
        append_entry(new_study.create(), "note", {"n": n})
    assert ["versions" in entry for entry in read_ledger(new_study)] == [True, False, False]
    sound = new_study.ledger.read_text()
    for damaged, line in ((sound + "{}x\n", 4), (sound.replace('"n": 0', '"n": 7'), 1)):
        new_study.ledger.write_text(damaged)
        with pytest.raises(AuditError, match=f"line {line}:"):
            append_entry(new_study, "note", {})


def test_a_stamp_spares_reading_a_file_but_not_an_edit_that_keeps_its_size_and_date(new_study):
    path, expected = saved(new_study.root / "file", b"old"), sha256_bytes(b"old")
    stamps = Stamps(new_study)
    stamps.note("file", "as noted")
    stamps.save()
    assert Stamps(new_study).has_hash("file", "as noted")
    assert not Stamps(new_study).has_hash("file", "as noted", trust_stamp=False)

    stamps.note("file", expected)
    stamps.save()
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(b"new")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not Stamps(new_study).has_hash("file", expected)


def test_only_files_that_a_setting_names_count_as_the_users_own(new_study, tmp_path):
    for name in ("words/credit.txt", "base.csv", "images/1.png", "model/weights", "jobs/a", ".env", "report/a", "x"):
        saved(new_study.root / name, b"")
    saved(tmp_path / "outside.csv", b"")
    settings = '[analysis]\nfiles = ["./base.csv", ".", "report", ".env", "../outside.csv"]\n[collect]\nterms = "jobs"'
    saved(new_study.config, f'{settings}\n[augmenters.mine]\nfolder = "images"\nmodel = "model"'.encode())
    assert list(named_files(new_study)) == ["base.csv", "study.toml", "words/credit.txt"]
    assert named_files(new_study, for_augmenters=True).keys() - named_files(new_study).keys() == {"images/1.png"}


def test_a_full_disk_is_recognised_in_the_cause_of_a_librarys_error():
    with closing(sqlite3.connect(":memory:")) as database, pytest.raises(sqlite3.OperationalError) as full:
        database.executescript("PRAGMA max_page_count = 1; CREATE TABLE t (a)")
    wrapped = RuntimeError("The run failed.")
    assert failed_to_write(wrapped) is None
    wrapped.__cause__ = full.value
    assert failed_to_write(wrapped) == "disk is full"
