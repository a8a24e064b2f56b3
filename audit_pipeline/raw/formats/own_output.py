"""What adaudit itself wrote. Its figures are rounded, filtered and derived, so read back in they would be false."""

import pkgutil
import re
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module

from audit_pipeline import tables
from audit_pipeline.errors import OwnOutputError
from audit_pipeline.raw.fields.names import OTHER_NAMES, READ_FIELDS
from audit_pipeline.raw.tables.sheets import bare
from audit_pipeline.tables.comparisons import COMPARED_CELLS
from audit_pipeline.tables.schema import Table

_COINED = (
    "source_sha256 text_sha256 finding_id is_main_country is_large_enough compared_share age_45_plus_share "
    "age_40_plus_share_low top_cell_share nearly_only_gender ungrouped_share text_status audience_doubt is_doubtful "
    "control_kind"
)
"""These tell where most columns are adaudit's. No release has dropped one."""
_USUAL = "female_share unknown_share subclasses label_source library_url target_age_min target_age_max is_synthetic"
"""These tell only where every other column is adaudit's too."""
_REVIEW = {"key", "adid", "correctlabel"}
_IMAGE_OBJECTS = {"adid", "imagesha256", "boxleft"}
_LEAST_OVERLAP = 0.8
"""Of a declared table's columns and a file's, so that an earlier release's export is known as well."""
_SIGNATURE = re.compile(
    rb"\A(?:SYNTHETIC DATA[^\n]*\n)?Tables of an ad delivery audit, exported with adaudit "
    rb'|<footer><p class="note">Made with adaudit '
)


def own_output(what: str) -> OwnOutputError:
    return OwnOutputError(f"it is adaudit's own output ({what}), which is never imported")


def refuse_own_table(header: list[str], is_mapped: bool) -> None:
    """An export in any format, a review file, or the result of a query. A mapping outweighs the weaker signs."""
    names = set(map(bare, header)) - {""}
    if names >= _REVIEW:
        raise own_output("a review file for `adaudit review`")
    is_whole = any(len(names & known) >= _LEAST_OVERLAP * max(len(names), len(known)) for known in _declared())
    if is_whole or names >= _IMAGE_OBJECTS:
        raise own_output("one of its tables")
    others = names.difference(*_declared())
    # Many of the API's names are adaudit's too. Those that are not show that the table came from the API.
    if is_mapped or 2 * len(others) >= len(names) or not others.isdisjoint(map(bare, (*READ_FIELDS, *OTHER_NAMES))):
        return
    is_usual = not names.isdisjoint(map(bare, _USUAL.split())) or ",".join(COMPARED_CELLS) in ",".join(header)
    if not names.isdisjoint(map(bare, _COINED.split())) or (is_usual and not others):
        raise own_output("the result of a query")


def refuse_own_document(start: bytes) -> None:
    """`start` is of a file that holds no table of ads."""
    if _SIGNATURE.search(start):
        raise own_output("a report, a dossier or an export's note")


@cache
def _declared() -> list[set[str]]:
    modules = (import_module(f"{tables.__name__}.{module.name}") for module in pkgutil.iter_modules(tables.__path__))
    values = [value for module in modules for value in vars(module).values()]
    # Tables that come one for each class are kept in a dict or a record.
    values += [item for value in values if isinstance(value, dict) for item in value.values()]
    values += [item for value in values if is_dataclass(value) for item in vars(value).values()]
    return [set(map(bare, value.names)) for value in values if isinstance(value, Table)]
