"""Archives, workbooks, parquet and large files: no token reaches disk, and each limit holds."""

import gzip
import io
import random
import zipfile
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from audit_pipeline.cli.imports import summary
from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.raw import limits, parsed, store
from audit_pipeline.raw.containers import unpack
from audit_pipeline.raw.containers.content import Stream
from audit_pipeline.raw.intake import source_hashes
from audit_pipeline.raw.records import raw_records
from audit_pipeline.raw.sources import list_sources
from audit_pipeline.raw.tokens import remove_tokens
from audit_pipeline.storage import stamps
from audit_pipeline.storage.files import sha256_bytes, sha256_file
from audit_pipeline.storage.ledger import read_ledger
from audit_pipeline.storage.study import Study
from tests import shapes
from tests.records import TOKEN, ad, as_csv, as_lines, as_page
from tests.shapes import SHAPES, parquet, table, workbook, zipped
from tests.support import parse, saved
from tests.unit.frames import imported

LINK = f"https://www.facebook.com/ads/archive/render_ad/?id=1&access_token={TOKEN}"
LEAKY = [ad(1, ad_snapshot_url=LINK, paging={"links": [LINK]}), ad(2)]


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_split_token(data):
    """As when a part of the cell is in bold."""
    whole = f"<t>{LINK}</t>".replace("&", "&amp;").encode()
    split = b"<r>" + whole[:-60] + b"</t></r><r><rPr><b/></rPr><t>" + whole[-60:] + b"</r>"
    assert any(whole in part for part in parts_of(data).values())
    return zipped({name: part.replace(whole, split) for name, part in parts_of(data).items()})


def readable_text(data):
    if data.startswith(b"PK"):
        return b"".join(parts_of(data).values())
    if data.startswith(b"PAR1"):
        return str(pq.read_table(io.BytesIO(data)).to_pylist()).encode()
    return data.replace(b"\0", b"")


@pytest.mark.parametrize(
    "write",
    [
        lambda: gzip.compress(as_page(LEAKY)),
        lambda: zipped({f"ads?access_token={TOKEN}": table(LEAKY).decode().encode("utf-16")}),
        lambda: workbook(LEAKY),
        lambda: with_split_token(workbook(LEAKY)),
        lambda: parquet(LEAKY),
        lambda: zipped({"a.gz": gzip.compress(workbook(LEAKY))}),
    ],
    ids=["gzip", "utf-16 in zip", "workbook", "split in workbook", "parquet", "workbook in gzip in zip"],
)
def test_a_packed_token_reaches_no_file(write, new_study, tmp_path):
    path = saved(tmp_path / "download", write())
    tables = imported(new_study, path)
    (entry,) = tables.staged.files
    assert tables.ads["ad_id"].to_list() == ["1", "2"]
    assert (entry["original_sha256"], entry["tokens_removed"]) == (sha256_bytes(path.read_bytes()), 2)
    assert list(source_hashes(path)) == [entry["sha256"]]
    stored = store.read_raw(new_study, entry["sha256"])
    assert b"access_token=REMOVED" in readable_text(stored)
    assert remove_tokens(stored) == (stored, 0)
    for data in (stored, *(file.read_bytes() for file in new_study.root.rglob("*") if file.is_file())):
        assert b"Fake0Token1" not in readable_text(data)


@pytest.mark.parametrize("write", [workbook, parquet])
def test_a_file_without_tokens_is_stored_as_it_came(write):
    data = write([ad(1)])
    assert remove_tokens(data) == (data, 0)


def test_a_folder_is_summarised_and_its_bystanders_skipped(new_study, tmp_path):
    page = as_page([ad(1), ad(1), ad(2, demographic_distribution=None), ad("unknown")])
    files = {
        "a.zip": zipped({"x/page.json": page, "x/README": b"Notes", "__MACOSX/x/._page.json": b"\0", "cut.json": b"{"}),
        "notes.docx": zipped({"[Content_Types].xml": b""}),
        "empty.txt": b"",
        "empty.csv": b"",
        "budget.xlsx": workbook([{"id": 1, "text": "rent"}]),
    }
    for name, data in files.items():
        saved(tmp_path / "in" / name, data)
    staged = imported(new_study, tmp_path / "in").staged

    def names(messages):
        return [message.removeprefix(f"{tmp_path}/in/").partition(":")[0] for message in messages]

    assert names(staged.skipped) == ["a.zip/x/README", "budget.xlsx", "empty.txt", "notes.docx"]
    assert names(staged.refused) == ["a.zip/cut.json", "empty.csv"]
    assert summary(staged.frame) == [
        "  Shape     Ads  Duplicates  Rejects  No demographics  File",
        "  api_page    2           1        1                1  a.zip/x/page.json",
    ]


@pytest.mark.parametrize("write", [as_lines, as_csv, lambda ads: table(shapes.kingsley(ads))])
def test_a_large_file_is_streamed_to_the_same_result(write, tmp_path, new_study, monkeypatch):
    data = b"\xef\xbb\xbf" + write([ad(n, f"Ad\n{n} {LINK}") for n in range(1, 40)])
    path = saved(tmp_path / "large.gz", gzip.compress(data))
    expected = imported(Study.at(tmp_path / "whole"), path)
    monkeypatch.setattr(unpack, "_READ_WHOLE", 4000)
    monkeypatch.setattr(unpack, "_CHUNK", 2000)
    monkeypatch.setattr(limits, "LARGEST_IN_MEMORY", 5000)
    assert isinstance(next(unpack.members(path)).content, Stream)
    streamed = imported(new_study, path)
    assert streamed.staged.files == expected.staged.files
    assert streamed.ads.equals(expected.ads)
    assert streamed.observations.equals(expected.observations)
    assert "39 https" in str(raw_records(new_study, streamed.sources["source_sha256"][0], [39])[39].content)


def test_a_later_build_reads_no_untouched_file_yet_notices_damage(new_study, tmp_path, monkeypatch):
    (first,) = imported(new_study, saved(tmp_path / "a", as_page([ad(1)]))).sources.rows(named=True)
    raw, records = (new_study.root / first[name] for name in ("raw_path", "parsed_path"))
    noted = stamps.Stamps(new_study)  # As a build notes them.
    for name in ("raw_path", "parsed_path"):
        noted.note(first[name], sha256_file(new_study.root / first[name]))
    noted.save()

    def listed():
        return list_sources(new_study, read_ledger(new_study)).row(0, named=True)

    with monkeypatch.context() as patch:
        for module, reader in ((store, "_opened"), (parsed, "pq"), (stamps, "sha256_file")):
            patch.delattr(module, reader)
        assert listed() == first
    sound = records.read_bytes()
    records.write_bytes(sound[:-5])
    assert listed() == first and records.read_bytes() == sound
    raw.write_bytes(raw.read_bytes()[:-5])
    assert not listed()["is_intact"]
    raw.unlink()
    assert not listed()["is_intact"]


def sparse(path, start, size):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: sparse(path, b"{}\n", limits.LARGEST_FILE + 1), "the limit is 17,179,869,184"),
        (lambda path: sparse(path, b"[" + b" " * 5000, 2**30 + 1), "limit for anything but JSON lines and CSV"),
        (lambda path: saved(path, gzip.compress(b" " * 2**22) * 1000), "unpacks to more than"),
        (lambda path: saved(path, zipped({"a": b" " * 2**22})), "unpacks to more than"),
        (lambda path: saved(path, zipped({"xl/workbook.xml": b" " * 2**22})), "unpacks to more than"),
        (lambda path: saved(path, zipped({"a": zipped({"b": zipped({"c": zipped({"d": b"x"})})})})), "within 3 others"),
        (
            lambda path: saved(path, b'id,ad_creative_body\n1,"' + b"x" * (2**24 + 1) + b'"'),
            "line 2: its cell .* and the limit is",
        ),
        (lambda path: saved(path, gzip.compress(as_page([ad(1)]))[:-9]), "damaged or cut short gzip"),
        (lambda path: saved(path, workbook([ad(1)])[:-99]), "damaged or cut short zip archive or workbook"),
        (lambda path: saved(path, parquet([ad(1)])[:-99]), "damaged or cut short parquet"),
        (lambda path: saved(path, b"\xd0\xcf\x11\xe0"), "save a workbook as plain .xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_past_a_limit_or_damaged_is_refused(write, cause, new_study, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 2**20)
    write(tmp_path / "file")
    with pytest.raises(AuditError, match=cause):
        imported(new_study, tmp_path / "file")
    assert not new_study.raw.exists()


def repeating_parquet(column, **options):
    out = io.BytesIO()
    columns = {"id": list(map(str, range(1, len(column) + 1))), "ad_creative_bodies": column}
    pq.write_table(pa.table(columns), out, compression="zstd", **options)
    return out.getvalue()


def repeating_workbook(text, rows, column=1):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "ad_creative_bodies"])
        sheet.write_column(1, 0, range(1, rows + 1))
        sheet.write_column(1, column, [text] * rows)
    return out.getvalue()


LONG = "Drivers wanted. " * 2000
DELTA = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
REPEATING = {
    "dictionary": lambda n: repeating_parquet([LONG] * n),
    "delta": lambda n: repeating_parquet([LONG] * n, **DELTA),
    "in a list": lambda n: repeating_parquet([[LONG] * n]),
    "fixed width": lambda n: repeating_parquet(pa.array([LONG.encode()] * n, pa.binary(len(LONG)))),
    "run of nulls": lambda n: repeating_parquet([[LONG] + [None] * 2000 * n]),
    "shared text": lambda n: repeating_workbook(LONG, n),
    "empty cells": lambda n: repeating_workbook("a note", n, column=16_000),
}


@pytest.mark.parametrize("name", REPEATING)
def test_repeats_count_towards_the_unpacked_size(name, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 2**20)
    assert set(parse(REPEATING[name](7))["reason"]) == {None}
    with pytest.raises(SourceError, match=r"unpacks to more than .* save it as CSV"):
        parse(REPEATING[name](200))


def test_a_parquet_column_that_contradicts_the_schema_is_refused():
    optional, required = b"\x25\x02\x18\x02id", b"\x25\x00\x18\x02id"
    with pytest.raises(SourceError, match="damaged or cut short parquet"):
        parse(parquet([{"id": "1"}]).replace(optional, required))


SPLINTERS = [
    *(bytes([byte]) for byte in b"\"',;\n\r[]{}\\\0\xff:.e-%/"),
    b"NA",
    b"1e999",
    b"null",
    b"\\ud83d",
    b"9" * 5000,
]


def mutated(data, chance):
    if data.startswith(b"PK") and chance.random() < 0.8:
        parts = parts_of(data)
        name = chance.choice([name for name in parts if "theme" not in name])
        return zipped(parts | {name: mutated(parts[name], chance)})
    for _ in range(chance.randint(1, 4)):
        at, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        insert = chance.choice([b"", data[other : other + 20], *chance.sample(SPLINTERS, 3)])
        data = data[:at] + insert + data[at + chance.choice([0, 0, 1, 8]) :]
    return data


def fuzz(rounds, folder):
    """Any error but a SourceError fails. Returns how many of the damaged files were still read."""
    ads = [ad(1, ad_snapshot_url=LINK), ad(2, 'It\'s "ok"')]
    scraped = list(map(shapes.scraped, ads))
    seeds = [data for write in SHAPES.values() for data in write(ads).values()]
    seeds += [as_lines(scraped), table(list(map(shapes.by_path, scraped)))]
    read = 0
    for number in range(rounds):
        path = saved(folder / "fuzzed", mutated(seeds[number % len(seeds)], random.Random(number)))
        for member in unpack.members(path):
            with suppress(SourceError):
                if isinstance(member.content, bytes):
                    rows = parse(remove_tokens(member.content)[0])
                    assert rows["position"].to_list() == list(range(1, rows.height + 1))
                    assert rows.filter(rows["reason"].is_null())["ad_id"].null_count() == 0
                    read += 1
    return read


def test_damaged_files_of_every_shape_end_in_rows_or_a_refusal(tmp_path):
    assert fuzz(300, tmp_path) > 50
