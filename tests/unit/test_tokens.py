import pytest
from hypothesis import given
from hypothesis import strategies as st

from audit_pipeline.raw.tokens import remove_tokens
from tests.records import TOKEN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("token", [TOKEN, "123|app-secret_1", r"123\u00257Csecret", "123%7Csecret"])
@pytest.mark.parametrize(
    "setting",
    [
        "https://example.com/?id=1&access_token={}&limit=5 é",
        "?u=x%3Faccess_token%3D{}%26id%3D1",
        r"id=1\u0026access_token\u003d{}",
        '"access_token": "{}"',
        '"""access_token"":""{}"""',
        "'access_token': '{}'",
        "ACCESS_TOKEN={}",
        "client_secret={}",
    ],
)
def test_a_token_goes_and_nothing_else_changes(setting, token, encoding):
    assert remove_tokens(setting.format(token).encode(encoding)) == (setting.format("REMOVED").encode(encoding), 1)


@pytest.mark.parametrize(
    "setting",
    ["Authorization: Bearer {}", "Malformed access token {}", r"see\n{}", r"t\u003d{}", "fb_exchange_token={}"],
)
def test_a_token_is_known_by_its_form_alone(setting):
    assert remove_tokens(setting.format(TOKEN).encode())[0] == setting.format("REMOVED").encode()


@pytest.mark.parametrize("data", [b"access_token=REMOVED&x", f"after=c2Ny{TOKEN}".encode(), b"YEAAAH", b"my_token=1"])
def test_what_is_no_token_stays(data):
    assert remove_tokens(data) == (data, 0)


@given(st.text(), st.text())
def test_removal_is_complete_and_final(before, after):
    cleaned, _ = remove_tokens(f"text {before}access_token={TOKEN}&{after}".encode())
    assert TOKEN.encode() not in cleaned
    assert remove_tokens(cleaned) == (cleaned, 0)
