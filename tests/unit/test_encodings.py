"""Bytes become text by one call to chardet. These are the cases that decided how it is called."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.errors import AuditError, SourceError
from audit_pipeline.raw.containers.content import Stream
from audit_pipeline.raw.containers.encoding import text_of, to_utf8
from audit_pipeline.raw.tokens import remove_tokens
from audit_pipeline.storage.text import WESTERN, WIDE_ENCODINGS
from tests.records import TOKEN

FORMS = ("{}\n", 'ad_archive_id,page_name,ad_creative_bodies\r\n1,"{}","We are hiring"\r\n', 'terms = "{}"\n')
NAMES = ("Café", "Müller", "Peña", "Åsa", "Þór", "Così", "Loïc", "Ávila", "Perù", "Bodø", "Genève", "Seán", "€15", "½")
TEXTS = ("Größe", "Łódź i Plzeň", "Ieškome vairuotojų", "Търсим шофьори", "Ζητείται οδηγός", "Join us 😀", "plain")


@pytest.mark.parametrize("form", FORMS)
def test_one_accented_name_in_a_small_western_file(form):
    for text in map(form.format, NAMES):
        assert to_utf8(text.encode("cp1252"), WESTERN) == (text.encode(), "windows-1252")


@pytest.mark.parametrize(
    ("text", "code_page"),
    [
        ("Peña busca niñeras en A Coruña. ¡Apúntate ya!", "1252"),
        ("Hôtel à Genève recherche un réceptionniste dès février.", "1252"),
        ("Hledáme řidiče na plný úvazek, nástup ihned.", "1250"),
        ("Szukamy kierowców, praca na pełny etat.", "1250"),
        ("Търсим шофьори на пълен работен ден.", "1251"),
        ("Ζητείται οδηγός για πλήρη απασχόληση.", "1253"),
        ("Ieškome vairuotojų, siūlome gerą atlyginimą.", "1257"),
    ],
)
def test_an_ad_in_its_countrys_code_page(text, code_page):
    table = f'id,page_name,ad_creative_bodies\r\n1,Example,"{text}"\r\n'
    assert to_utf8(table.encode(f"cp{code_page}")) == (table.encode(), f"windows-{code_page}")


@pytest.mark.parametrize("text", ["„Viel Spaß“ im Job", "„Spaß“ und „Gruß“", "»Fuß«"])
def test_neighbours_that_are_utf8_by_chance_are_no_damage(text):
    table = f'id,page_name,ad_creative_bodies\r\n1,Example,"{text}"\r\n'
    assert to_utf8(table.encode("cp1252")) == (table.encode(), "windows-1252")


def test_the_only_accent_may_come_late():
    text = "1,We are hiring\n" * 30_000 + "2,Peña\n"
    assert to_utf8(text.encode("cp1252"))[0] == text.encode()


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", *WIDE_ENCODINGS])
def test_unicode_in_any_form(encoding, mark):
    for text in (form.format(text) for form in FORMS for text in TEXTS):
        assert to_utf8((mark + text).encode(encoding))[0] == text.encode()


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_valid_utf8_is_utf8(text):
    data = f"id,{text}".encode()
    assert to_utf8(data) == (data, "utf-8")


@pytest.mark.parametrize(
    "text", ["a\x1b[31m\x07", "a" * 300 + "\x1b", "1,x\0y", "<meta charset=windows-1252>é", "+AGE-"]
)
def test_nothing_in_an_ad_changes_the_encoding(text):
    assert to_utf8(text.encode()) == (text.encode(), "utf-8")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("Größe,Łódź\n".encode() + b"Caf\xe9\n", "byte 19 is not valid UTF-8"),
        ("Größe,Łó".encode()[:-1], "byte 10 is not valid UTF-8"),
        ("a,b\n1,Größe\n".encode("utf-16")[:-1], "cut short or damaged.*UTF-16"),
        ("a,b\n1,chuť,dům\n".encode("cp1250"), "save the file as UTF-8"),
        (bytes(range(256)), "not a text file"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(data, message):
    with pytest.raises(SourceError, match=message):
        to_utf8(data, WESTERN)


def test_a_large_file_stays_in_pieces_only_while_it_is_utf8():
    pieces = [codecs.BOM_UTF8 + b"a,b\n", b"1,\x1b\n", "2,Größe\n".encode()]
    text, encoding = text_of(Stream(lambda: iter(pieces)))
    assert (list(text.chunks()), encoding) == ([b"a,b\n", *pieces[1:]], "utf-8")
    assert text_of(Stream(lambda: iter([b"a,b\n", b"1,Caf\xe9\n"])))[0] == "a,b\n1,Café\n".encode()
    with pytest.raises(SourceError, match="byte 11 is not valid UTF-8"):
        text_of(Stream(lambda: iter([b"a,b\n", "1,Größ".encode()[:-2] + b"x\xc3"])))


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", WIDE_ENCODINGS)
def test_a_wide_file_loses_its_tokens_and_no_other_byte(encoding, mark):
    text = mark + "Търсим 😀 access_token={}я"
    assert remove_tokens(text.format(TOKEN).encode(encoding)) == (text.format("REMOVED").encode(encoding), 1)


def test_a_damaged_config_is_named(new_study):
    new_study.create().config.write_bytes("format = 1\n".encode("utf-16")[:-1])
    with pytest.raises(AuditError, match=r"study\.toml: it is cut short"):
        new_study.settings()
