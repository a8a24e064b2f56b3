"""Ways in which Windows and macOS differ, imitated on whatever system runs this."""

import errno
import os
import subprocess
import sys
import time
import unicodedata
import zipfile
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from audit_pipeline import wording
from audit_pipeline.assets.plain_path import plain_path
from audit_pipeline.cli import main, ui
from audit_pipeline.enrich.models.word_lists import read_word_lists
from audit_pipeline.errors import AuditError
from audit_pipeline.evidence import bag, unpack
from audit_pipeline.raw import importing, inbox
from audit_pipeline.raw.options import ImportOptions
from audit_pipeline.storage import files, versions
from audit_pipeline.storage import study as studies
from audit_pipeline.storage.named_files import named_files
from tests.records import JOB, ad, as_page
from tests.support import ROOT, saved
from tests.windows import as_windows, refuse_open_files


@pytest.fixture
def pauses(monkeypatch):
    refuse_open_files(monkeypatch)
    taken = []
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=taken.append))
    return taken


def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path, pauses):
    target = saved(tmp_path / "manifest.json", b"old")
    with target.open("rb") as scanner:
        files.time.sleep = lambda _: scanner.close()
        files.write_atomically(target, b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


@pytest.mark.parametrize("is_derived", [False, True])
@pytest.mark.parametrize("held", ["written", "target"])
def test_a_file_that_stays_open_is_named_and_nothing_is_lost(tmp_path, pauses, held, is_derived):
    written, target = saved(tmp_path / "written", b"new"), saved(tmp_path / "target", b"old")
    with (tmp_path / held).open("rb"), pytest.raises(PermissionError, match="open in another program") as raised:
        files.move_into_place(written, target, is_derived=is_derived)
    assert (raised.value.filename, round(sum(pauses))) == (str(target), 10)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"written": b"new", "target": b"old"}


def test_a_drive_that_cannot_flush_a_folder_is_still_written_to(tmp_path, monkeypatch):
    def flush(descriptor):
        if os.path.samestat(os.fstat(descriptor), tmp_path.stat()):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", flush)
    code = errno.ENOTSUP
    files.write_atomically(tmp_path / "file", b"whole")
    assert (tmp_path / "file").read_bytes() == b"whole"
    code = errno.EIO
    with pytest.raises(OSError, match="Input/output"):
        files.write_atomically(tmp_path / "file", b"whole")


def test_a_full_disk_is_recognised_in_each_systems_words():
    for told in ("IO Error: There is not enough space on the disk. (os error 112)", "Disc quota exceeded"):
        assert files.failed_to_write(RuntimeError(told))


def test_code_versions_do_not_depend_on_the_system(tmp_path, monkeypatch):
    names = ["README.md", "__init__.py", "a.sql"]
    assert [str(path) for path in files.in_path_order(map(PureWindowsPath, names[::-1]))] == names
    saved(tmp_path / "a.sql", b"select\n1")
    before = files.code_version(tmp_path)
    for name, data in {"a.sql": b"select\r\n1", "Thumbs.db": b"x", "._a.sql": b"x"}.items():
        saved(tmp_path / name, data)
    assert files.code_version(tmp_path) == before

    monkeypatch.setattr(versions, "_path", lambda module, exact=versions._path: exact(module.lower()))
    assert versions._imported.__wrapped__("audit_pipeline.tables", "PUBLISH") == ("audit_pipeline.tables", "PUBLISH")


def test_the_systems_own_files_are_not_taken_for_the_users(new_study, tmp_path):
    study = new_study.create()
    for folder in (tmp_path / "exports", inbox.inbox_folder(study), study.word_lists):
        for name in ("Thumbs.db", "desktop.ini", "~$ads.xlsx", "._housing.txt"):
            saved(folder / name, b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    saved(tmp_path / "exports/ads.json", as_page([ad(1, JOB)]))
    staged = importing.stage_files(study, [tmp_path / "exports"], ImportOptions())
    assert ([file["name"] for file in staged.files], staged.refused, staged.skipped) == (["ads.json"], [], [])
    assert (inbox.inbox_files(study), list(named_files(study))) == ([], ["study.toml"])
    assert read_word_lists(study.word_lists) == read_word_lists()


def test_a_file_created_long_ago_and_still_being_written_is_not_at_rest(new_study, monkeypatch):
    path, later = saved(inbox.inbox_folder(new_study) / "ads.json", b"["), time.time() + 60
    monkeypatch.setattr(inbox, "time", SimpleNamespace(time=lambda: later))
    for written, is_at_rest in ((later - 1, False), (later - 30, True), (later + 3600, True)):
        os.utime(path, (written, written))
        assert inbox.inbox_files(new_study)[0].is_at_rest == is_at_rest


def test_git_leaves_a_studys_line_endings_alone(new_study):
    saved(new_study.create().attachments / "page.html", b"one\ntwo\n")
    git = ["git", "-c", "core.autocrlf=true", "-C", new_study.root]
    for arguments in (["init"], ["add", "."], ["checkout-index", "--all", "--prefix=clone/"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    assert (new_study.root / "clone/attachments/page.html").read_bytes() == b"one\ntwo\n"


def test_a_path_in_the_settings_may_be_written_as_on_windows(new_study):
    study = new_study.create()
    saved(study.root / "data/pairs.csv", b"")
    study.config.write_text("format = 1\n[[pairs]]\nfile = 'data\\pairs.csv'")
    assert list(named_files(study)) == ["data/pairs.csv", "study.toml"]
    study.config.write_text('format = 1\n[[pairs]]\nfile = "data\\pairs.csv"')
    with pytest.raises(AuditError, match="In a path, write /"):
        study.open()


def test_a_path_too_long_for_windows_is_refused_at_the_start(tmp_path, monkeypatch):
    def limited(path, *arguments, mkdir=os.mkdir):
        if len(str(path)) > 259:
            raise FileNotFoundError(errno.ENOENT, "The system cannot find the path specified")
        mkdir(path, *arguments)

    as_windows(monkeypatch, studies)
    assert studies.Study.at(tmp_path / ("a" * 110)).create().config.exists()
    monkeypatch.setattr(os, "mkdir", limited)
    with pytest.raises(AuditError, match="at most 109 characters"):
        studies.Study.at(tmp_path / ("b" * 110)).create()


def test_without_the_right_to_make_links_an_awkward_folder_is_explained(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EINVAL, "A required privilege is not held by the client")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    with pytest.raises(AuditError, match="Move the study"):
        plain_path(tmp_path / "my%20study")


def packed(path, name):
    with zipfile.ZipFile(path, "w") as archive:
        bag.BagWriter(archive, "bag", {name: b"counts"}).finish({}, {})
    return path


@pytest.mark.parametrize("name", ["12:30.csv", "aux.csv", "NUL", "a/.. /b", "notes./a", "why?.csv"])
def test_windows_refuses_to_unpack_a_name_that_it_would_misread(tmp_path, monkeypatch, name):
    as_windows(monkeypatch, unpack)
    with pytest.raises(AuditError, match="Windows cannot hold"):
        unpack.unpack(packed(tmp_path / "bag.zip", name), tmp_path / "out", 1e6)
    assert not (tmp_path / "out").exists()


def test_a_bundle_whose_accented_names_a_mac_has_respelt_is_unchanged(tmp_path):
    folder = unpack.unpack(packed(tmp_path / "bag.zip", "données.csv"), tmp_path / "out", 1e6)
    respelt = (folder / "data/données.csv").rename(folder / "data" / unicodedata.normalize("NFD", "données.csv"))
    assert bag.check_bag(folder) == (1, [])
    respelt.write_bytes(b"other")
    assert bag.check_bag(folder) == (1, ["data/données.csv has changed since the bundle was made."])


def test_redirected_output_keeps_its_letters_on_windows(monkeypatch):
    as_windows(monkeypatch, main)
    commands = main._Commands()
    commands.command("say")(lambda: print("Řidič 司机", flush=True))
    assert CliRunner(charset="cp1252").invoke(commands, ["say"]).stdout_bytes.decode().strip() == "Řidič 司机"


def test_a_printed_command_is_quoted_for_the_systems_shell(monkeypatch):
    as_windows(monkeypatch, wording)
    assert wording.shell_word(r"C:\My studies\étude") == r'"C:\My studies\étude"'
    assert wording.shell_word(r"C:\O'Hara\$x") == r"'C:\O''Hara\$x'"


def test_the_ui_stops_quietly_if_ctrl_c_has_already_ended_dagster():
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as server:
        pass
    assert ui._stop(server) is None


def test_the_source_names_its_encodings_and_every_file_can_be_checked_out_anywhere():
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--preview", "--select", "PLW1514", "--no-cache"]
    done = subprocess.run([*ruff, "audit_pipeline", "assets", "expectations"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    parts = ("audit_pipeline", "assets", "expectations", "docs", "tests")
    names = [path.relative_to(ROOT).as_posix() for part in parts for path in (ROOT / part).rglob("*")]
    assert [name for name in names if not bag.fits_windows(name)] == []
    assert len({name.lower() for name in names}) == len(names)
