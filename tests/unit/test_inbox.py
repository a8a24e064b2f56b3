import gzip
import io
import zipfile

from audit_pipeline.raw.inbox import inbox_files, inbox_folder
from audit_pipeline.raw.inbox_tokens import clean_inbox
from tests.pipeline.evidence.support import import_without_dagster
from tests.records import TOKEN, ad, as_page
from tests.support import saved

NOTES = f"Not an export. {TOKEN}".encode()


def page(number, token=TOKEN):
    return as_page([ad(number, ad_snapshot_url=f"?access_token={token}")])


def zipped(members):
    written = io.BytesIO()
    with zipfile.ZipFile(written, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return written.getvalue()


def opened(data):
    if data.startswith(b"\x1f\x8b"):
        return ["gzip", opened(gzip.decompress(data))]
    if not data.startswith(b"PK"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: opened(archive.read(name)) for name in archive.namelist()}


def dropped(token):
    inner = zipped({"c.json.gz": gzip.compress(page(3, token))})
    return {
        "a.json": page(1, token),
        "b.zip.gz": gzip.compress(zipped({"b.json": page(2, token)})),
        "all.zip": zipped({"in/": b"", "in/more.zip": inner, "d.json": page(4, token), "notes.txt": NOTES, ".x": b"x"}),
        "notes.txt": NOTES,
    }


def test_imported_files_lose_their_tokens_and_nothing_else(new_study, tmp_path):
    inbox = inbox_folder(new_study.create())
    for name, data in dropped(TOKEN).items():
        saved(inbox / name, data)
    (inbox / "link.json").symlink_to(saved(tmp_path / "mine.json", page(5)))
    import_without_dagster(new_study, inbox)
    (inbox / "loop").symlink_to("loop")
    saved(inbox / "later" / "a.json", page(6))
    marks = [file.mark for file in inbox_files(new_study)]
    clean_inbox(new_study)
    expected = {**dropped("REMOVED"), "link.json": page(5), "later/a.json": page(6)}
    assert {name: opened((inbox / name).read_bytes()) for name in expected} == {
        name: opened(data) for name, data in expected.items()
    }
    assert [file.mark for file in inbox_files(new_study)] == marks


def test_files_whose_names_differ_only_in_the_token_are_all_kept(new_study):
    inbox = inbox_folder(new_study.create())
    pages = {saved(inbox / f"access_token={TOKEN}{n}", page(n, "REMOVED")).read_bytes() for n in (1, 2)}
    import_without_dagster(new_study, inbox)
    clean_inbox(new_study)
    assert {path.read_bytes() for path in inbox.iterdir() if TOKEN not in path.name} == pages
