"""Phrases shared by messages, the summary and the report."""

import re
import shlex
import sys
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

FORMULA_STARTS = ("=", "+", "-", "@")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if items[1:] else "".join(items)


def name_of_platform(code: str) -> str:
    return code.replace("_", " ").capitalize()


def name_of_country(code: str) -> str:
    """The code itself, where ISO 3166 has no such country."""
    import pycountry

    country = pycountry.countries.get(alpha_2=code)
    return str(getattr(country, "common_name", country.name)) if country else code


def percent(share: float | None) -> str:
    """A share for display. Only exactly none or all is shown as 0% or 100%."""
    if share is None:
        return "–"
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def printable(text: str) -> str:
    """Text with the characters that would steer a terminal spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_json(written: str) -> str:
    """The same JSON values, with the characters that would steer a terminal as escapes."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", written)


def spreadsheet_text(text: str) -> str:
    """An apostrophe stops a spreadsheet from running ad text as a formula."""
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text


def shell_word(text: str) -> str:
    """One argument of a command for the user to paste. On Windows, only PowerShell takes single quotes."""
    if sys.platform != "win32":
        return shlex.quote(text)
    if re.fullmatch(r"[\w :.,()\\/-]*\w", text):
        return f'"{text}"'
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"


def quoted(value: object) -> str:
    """A value from a file, short enough for a message."""
    text = printable(repr(value))
    return text if len(text) <= 60 else f"{text[:57]}..."
