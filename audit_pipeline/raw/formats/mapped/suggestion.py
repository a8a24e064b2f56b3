"""A mapping for a table with column names of its own, guessed from its names and first rows, for the user to check."""

import hashlib
import json
import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import islice
from typing import Any

from audit_pipeline.raw.fields.search import Search
from audit_pipeline.raw.tables.sheets import Sheet
from audit_pipeline.raw.values import single, targeting
from audit_pipeline.raw.values.dates import DATE_ORDERS, moment
from audit_pipeline.raw.values.ids import META_LINK
from audit_pipeline.tables.common import GENDER_SPELLINGS
from audit_pipeline.wording import quoted

Columns = dict[str, list[str]]
"""The cells of the first rows, by header."""

HOW_TO_USE = "check this mapping, paste it into study.toml and run again"

_SAMPLE = 200
_MOST_LISTED = 30
_ID = r"\b(id|no|nr|number)\b"
_ADVERTISER = r"\b(page|advertiser|company|brand|sponsor|business)\b"
_AGE_BAND = re.compile(r"(\d\d) ?(?:[-–_ ]|to) ?(\d\d)|(\d\d) ?(?:\+|plus)")
_UNITS = {"share": r"%|\b(share|percent|percentage|pct)\b", "people": r"\b(reach|reached|people|users|accounts)\b"}
_AMOUNT = "|".join((*_UNITS.values(), r"\b(impressions|views|count|amount|value)\b"))


def _date(cell: str) -> None:
    if not any(_all_read([cell], partial(moment, order=order)) for order in DATE_ORDERS):
        raise single.RecordError


_GUESSES: tuple[tuple[str, str, Callable[[str], Any]], ...] = (
    ("page_id", rf"{_ADVERTISER}.*{_ID}", single.identifier),
    ("page_name", rf"{_ADVERTISER}( name)?$", str),
    ("text", r"\b(text|copy|body|message|content|wording)$", str),
    ("link_title", r"\b(headline|title)$", str),
    ("created_at", r"\b(created|creation)\b", _date),
    ("started_at", r"\b(start|started|from|first|begin|launched)\b", _date),
    ("stopped_at", r"\b(end|ended|stop|stopped|until|last)\b", _date),
    ("currency", r"\bcurrency$", str),
    ("spend", r"^(ad |amount |total )?(spend|spent|cost)$", single.bounds),
    ("impressions", r"^(ad |total )?impressions$", single.bounds),
    ("target_gender", r"\btarget.*\b(gender|sex)\b", targeting.target_gender),
    ("target_ages", r"\btarget.*\bages?$", targeting.target_ages),
)


def suggested_mapping(sheet: Sheet) -> str | None:
    """For a table that is not known. None unless it has an id, and something more that an ad has."""
    columns = _sample(sheet)
    if not (ad_id := _id_column(columns)):
        return None
    is_library = any(META_LINK.search(cell) for cells in columns.values() for cell in cells)
    audience, used = _audience(_without(columns, [ad_id]), columns[ad_id])
    named = _whole_ad(_without(columns, [ad_id, *used]))
    others = list(_without(columns, [ad_id, *used, *named.values()]))
    return _written(sheet, is_library, {"ad_id": ad_id, **named}, audience, others) if named or audience else None


def completing_mapping(sheet: Sheet, unread: Collection[str], lacks_text: bool, lacks_audience: bool) -> str | None:
    """For Ad Library data, if what it lacks seems to be in a column that was not read."""
    columns = _sample(sheet)
    if (ad_id := Search(dict.fromkeys(columns, "1"), {}).id_label) is None:
        return None
    left = {name: cells for name, cells in columns.items() if name in unread}
    audience, used = _audience(left, columns[ad_id]) if lacks_audience else ([], [])
    text = _whole_ad(_without(left, used)).get("text") if lacks_text else None
    named = {"ad_id": ad_id} | ({"text": text} if text else {})
    return _written(sheet, True, named, audience, []) if text or audience else None


def _sample(sheet: Sheet) -> Columns:
    rows = [row.cells for row in islice(sheet.rows(), _SAMPLE) if not row.fault]
    columns = {name: [cells[n].strip() for cells in rows] for n, name in enumerate(sheet.header) if name}
    return {name: cells for name, cells in columns.items() if not all(map(single.is_missing, cells))}


def _written(sheet: Sheet, is_library: bool, named: dict[str, str], audience: list[str], others: list[str]) -> str:
    """Its name comes from the header, so that those of several files can stand in one study.toml."""
    lines = [
        f"[mappings.table_{hashlib.sha256(json.dumps(sheet.header).encode()).hexdigest()[:4]}]",
        'platform = "ad_library"' if is_library else '# platform = "ad_library"  # if its ids are the Ad Library\'s',
        *(f"{key} = {_toml(column)}" for key, column in named.items()),
        *audience,
    ]
    if others:
        lines.append(f"# Not named: {', '.join(map(quoted, others[:_MOST_LISTED]))}")
    return "\n".join(lines)


def _audience(columns: Columns, ids: list[str]) -> tuple[list[str], list[str]]:
    """The mapping's lines for the audience, and the columns that they name."""
    if groups := _group_columns(columns):
        pairs = ", ".join(f"{_toml(name)} = {_toml(group)}" for name, group in groups.items())
        lines, amounts, used = [f"groups = {{ {pairs} }}"], list(groups), list(groups)
    elif rows := _audience_rows(columns, ids):
        lines = [f"{key} = {_toml(name)}" for key, name in rows.items()]
        amounts, used = [rows["amount"]], list(rows.values())
    else:
        return [], []
    return [*lines, f'unit = "{_unit(amounts, columns)}"  # people, impressions or share'], used


def _id_column(columns: Columns) -> str | None:
    """Of the columns that are named or filled like ids, the one that tells most rows apart."""

    def merit(name: str) -> tuple[bool, bool, int]:
        is_long = all(re.fullmatch(r"\d{9,}", cell) for cell in columns[name] if cell)
        is_of_ad = bool(re.search(r"\b(ad|archive|library|creative)\b", _words(name)))
        return is_of_ad, is_long, len(set(columns[name]))

    names = [name for name in columns if not re.search(rf"{_ADVERTISER}|\b(campaign|account|set)\b", _words(name))]
    named = [name for name in names if re.search(_ID + "$", _words(name))]
    filled = [name for name in names if all(re.fullmatch(r"\d{12,}", cell) for cell in columns[name])]
    return max([*named, *filled], key=merit, default=None)


def _whole_ad(columns: Columns) -> dict[str, str]:
    named: dict[str, str] = {}
    for key, pattern, reader in _GUESSES:
        for name, cells in _without(columns, named.values()).items():
            if key not in named and re.search(pattern, _words(name)) and _all_read(cells, reader):
                named[key] = name
    prose = {
        name: sum(len(cell.split()) for cell in cells if not cell.startswith(("[", "{"))) / len(cells)
        for name, cells in _without(columns, named.values()).items()
    }
    if "text" not in named and prose and max(prose.values()) >= 5:
        named["text"] = max(prose, key=prose.__getitem__)
    return named


def _group_columns(columns: Columns) -> dict[str, str]:
    """The group of each column, if there is just one column for each."""
    groups = {}
    for name, cells in columns.items():
        genders = {GENDER_SPELLINGS[word] for word in _words(name).split() if word in GENDER_SPELLINGS and word[2:]}
        band = _AGE_BAND.search(name.lower())
        if len(genders) == 1 and _all_read(cells, _amount):
            age = band and (f"{band[3]}+" if band[3] else f"{band[1]}-{band[2]}")
            groups[name] = " ".join(filter(None, (*genders, age)))
    sides = {group.split()[0] for group in groups.values()}
    has_totals = len({" " in group for group in groups.values()}) > 1
    is_clear = {"female", "male"} <= sides and len(set(groups.values())) == len(groups) and not has_totals
    return groups if is_clear else {}


def _audience_rows(columns: Columns, ids: list[str]) -> dict[str, str]:
    """The columns of a table with a row per group."""
    tests: dict[str, Callable[[str, list[str]], object]] = {
        "gender": lambda name, cells: all(cell.lower() in GENDER_SPELLINGS for cell in cells),
        "age": lambda name, cells: re.match(r"age\b", _words(name)) or all(map(_AGE_BAND.fullmatch, cells)),
        "country": lambda name, cells: _words(name) in ("country", "country code"),
        "amount": lambda name, cells: re.search(_AMOUNT, _words(name)) and _all_read(cells, _amount),
    }
    # What is the same in all of an ad's rows describes the ad, such as its targeting.
    varying = [name for name, cells in columns.items() if len(set(zip(ids, cells, strict=True))) > len(set(ids))]
    found = {
        key: name
        for key, test in tests.items()
        for name in reversed(varying if key in ("gender", "amount") else columns)
        if test(name, columns[name]) and "target" not in _words(name)
    }
    return found if {"gender", "amount"} <= found.keys() else {}


def _unit(names: list[str], columns: Columns) -> str:
    """Where nothing says, impressions: they claim least."""
    cells = [cell for name in names for cell in columns[name]]
    if any("%" in cell or re.match(r"0[.,]\d*[1-9]", cell) for cell in cells):
        return "share"
    return next((unit for unit, pattern in _UNITS.items() if re.search(pattern, _words(names[0]))), "impressions")


def _amount(cell: str) -> object:
    return cell if _all_read([cell], single.count) else single.fraction(cell)


def _all_read(cells: list[str], reader: Callable[[str], Any]) -> bool:
    try:
        for cell in filter(None, cells):
            reader(cell)
    except single.RecordError:
        return False
    return True


def _without(columns: Columns, names: Iterable[str]) -> Columns:
    taken = set(names)
    return {name: cells for name, cells in columns.items() if name not in taken}


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+|%", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
