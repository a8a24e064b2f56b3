"""What a user may say about the files of an import."""

from dataclasses import dataclass
from typing import NamedTuple

import pycountry

from audit_pipeline.errors import AuditError
from audit_pipeline.raw.audience.groups import Unit
from audit_pipeline.raw.values.dates import DATE_ORDERS
from audit_pipeline.wording import quoted

UNITS: dict[str, Unit] = {"people": "people", "percent": "share"}


class Reading(NamedTuple):
    """The options that decide how a file is parsed."""

    date_order: str | None = None
    unit: str | None = None

    def over(self, earlier: "Reading | None") -> "Reading":
        """An option that is left out keeps its earlier value."""
        return Reading(self.date_order or earlier.date_order, self.unit or earlier.unit) if earlier else self


@dataclass(frozen=True)
class ImportOptions:
    country: str | None = None
    """The country of audience shares that name none."""
    date_order: str | None = None
    unit: str | None = None
    """What a column per group holds, where its name does not say."""

    @property
    def reading(self) -> Reading:
        return Reading(self.date_order, self.unit)

    def __post_init__(self) -> None:
        if self.country is not None:
            object.__setattr__(self, "country", country_code(self.country))
        if self.date_order not in (None, *DATE_ORDERS):
            raise AuditError(f"The date order {quoted(self.date_order)} is neither dmy nor mdy.")
        if self.unit not in (None, *UNITS):
            raise AuditError(f"The unit {quoted(self.unit)} is neither people nor percent.")


def country_code(written: str) -> str:
    code = written.strip().upper()
    code = "GB" if code == "UK" else code
    # Kosovo's code is in use at Meta, and not in ISO 3166.
    if code != "XK" and pycountry.countries.get(alpha_2=code) is None:
        raise AuditError(f"{quoted(written)} is not a two-letter ISO country code, such as US or NL.")
    return code
