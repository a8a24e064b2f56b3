"""Any other table of ads, with its columns named under `[mappings.NAME]` in study.toml."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.audience.groups import Unit
from audit_pipeline.raw.audience.labels import age_band, gender_name, own_band
from audit_pipeline.raw.tables.layout import Amount, Layout
from audit_pipeline.raw.tables.sheets import bare
from audit_pipeline.raw.values.single import RecordError
from audit_pipeline.storage.settings import Section, one_of, validated
from audit_pipeline.tables.common import META, platform_code
from audit_pipeline.wording import quoted

_FIELDS = {
    "page_id": "page_id",
    "page_name": "page_name",
    "text": "ad_creative_bodies",
    "link_title": "ad_creative_link_titles",
    "link_description": "ad_creative_link_descriptions",
    "link_caption": "ad_creative_link_captions",
    "created_at": "ad_creation_time",
    "started_at": "ad_delivery_start_time",
    "stopped_at": "ad_delivery_stop_time",
    "declared_categories": "categories",
    **{name: name for name in ("currency", "spend", "impressions", "target_gender", "target_ages")},
}
_BY = ("country", "age", "gender")
_AUDIENCE_KEYS = {"amount", "groups", *_BY}
_AD_LIBRARY = "ad_library"


def _column_name(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{quoted(value)} is not the name of a column, in quotes.")
    return value


def _id_columns(value: object) -> object:
    if not value or not isinstance(value, str | list):
        raise ValueError("must name the column, or the list of columns, that tells ads apart.")
    return [value] if isinstance(value, str) else value


_Column = Annotated[str | None, BeforeValidator(_column_name)]


class ColumnMapping(Section):
    ad_id: Annotated[tuple[str, ...], BeforeValidator(_id_columns)]
    platform: Annotated[str, BeforeValidator(lambda name: platform_code(str(name)))]
    unit: Annotated[Unit | None, one_of(("people", "impressions", "share"))] = None
    groups: dict[str, str] = Field(default_factory=dict)
    labels: dict[str, str] = Field(default_factory=dict)
    add_rows: StrictBool = False
    amount: _Column = None
    country: _Column = None
    age: _Column = None
    gender: _Column = None
    page_id: _Column = None
    page_name: _Column = None
    text: _Column = None
    link_title: _Column = None
    link_description: _Column = None
    link_caption: _Column = None
    created_at: _Column = None
    started_at: _Column = None
    stopped_at: _Column = None
    declared_categories: _Column = None
    currency: _Column = None
    spend: _Column = None
    impressions: _Column = None
    target_gender: _Column = None
    target_ages: _Column = None

    @model_validator(mode="after")
    def _names_whole_audience(self) -> Self:
        given = self.model_fields_set
        if given & _AUDIENCE_KEYS and not self.unit:
            raise ValueError('needs a unit, to say what the table counts: "people", "impressions" or "share".')
        if given & _AUDIENCE_KEYS and bool(self.groups) == ("amount" in given):
            raise ValueError("needs either `amount`, the column of counts or shares, or `groups`, a column per group.")
        if "amount" in given and not given & {"gender", "age"}:
            raise ValueError("needs, with `amount`, the column of `gender`, of `age`, or both.")
        try:
            list(map(self.group, self.groups.values()))
        except RecordError as error:
            raise ValueError(f"groups: {error}.") from None
        return self

    @property
    def columns(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in (*_FIELDS, *_BY, "amount") if key in self.model_fields_set}

    @property
    def headers(self) -> list[str]:
        return list(dict.fromkeys((*self.ad_id, *self.columns.values(), *self.groups)))

    def absent_from(self, header: list[str]) -> list[str]:
        return [name for name in self.headers if _place(header, name) < 0]

    def nearly_fits(self, header: list[str]) -> bool:
        return 2 * len(self.absent_from(header)) < len(self.headers)

    def group(self, written: str) -> tuple[str | None, str | None]:
        """The age and gender in "female 25-34", "female" or "25-34"."""
        words = written.split()
        ages = [word for word in words if word[0].isdigit()]
        genders = [word for word in words if word not in ages]
        if not words or len(ages) > 1 or genders[1:] not in ([], ["unknown"]):
            raise RecordError(f'{quoted(written)} is not a group, such as "female 25-34", "female" or "25-34"')
        read_band = age_band if self.platform in (_AD_LIBRARY, META) else own_band
        return read_band(ages[0]) if ages else None, gender_name(genders[0]) if genders else None

    def layout(self, header: list[str]) -> Layout | None:
        if self.absent_from(header):
            return None
        places = {key: _place(header, name) for key, name in self.columns.items()}
        fields: dict[str, tuple[int, ...]] = {_FIELDS[key]: (n,) for key, n in places.items() if key in _FIELDS}
        fields["id"] = tuple(_place(header, name) for name in self.ad_id)
        platform = None if self.platform == _AD_LIBRARY else self.platform
        if platform and "page_name" in fields:  # Without an id, advertisers are told apart by name.
            fields.setdefault("page_id", fields["page_name"])
        amounts = tuple(Amount(_place(header, name), None, *self.group(group)) for name, group in self.groups.items())
        has_row_per_group = "amount" in places
        return Layout(
            "mapped_table",
            fields,
            amounts=(Amount(places["amount"]),) if has_row_per_group else amounts,
            by={key: places[key] for key in _BY if key in places},
            unit=self.unit,
            platform=platform,
            labels={label.strip().lower(): meaning for label, meaning in self.labels.items()},
            adds_repeats=self.add_rows,
            needs_every_amount=has_row_per_group and self.unit != "share",
        )


Mappings = Mapping[str, ColumnMapping]


def read_mappings(section: Mapping[str, Any], config: object) -> dict[str, ColumnMapping]:
    """The `mappings` section, checked. `config` is the file to name in a message."""
    mappings = {}
    for name, table in section.items():
        place = f"{config}: [mappings.{name}]"
        if not isinstance(table, dict):
            raise AuditError(f"{place} must be a table with a name of its own, such as [mappings.tiktok].")
        written = {key.lower(): value for key, value in table.items()}
        if not written.keys() & _AUDIENCE_KEYS:  # A unit then says nothing.
            written.pop("unit", None)
        mappings[name] = validated(ColumnMapping, written | {"platform": written.get("platform") or name}, place)
    return mappings


def _place(header: list[str], name: str) -> int:
    """By its exact name, since punctuation may be all that tells two columns apart; else loosely; else -1."""
    loose = (column for column, cell in enumerate(header) if bare(cell) == bare(name) != "")
    return header.index(name) if name in header else next(loose, -1)
