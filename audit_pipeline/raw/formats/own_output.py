"""What adaudit itself wrote. Its figures are rounded, filtered and derived, so read back in they would be false."""

import re
from functools import cache
from pathlib import Path

from audit_pipeline.errors import OwnOutputError
from audit_pipeline.raw.fields.names import OTHER_NAMES, READ_FIELDS
from audit_pipeline.raw.tables.sheets import bare
from audit_pipeline.tables.common import AGES

_COINED = (
    "source_sha256 text_sha256 finding_id is_main_country is_large_enough compared_share age_45_plus_share "
    "age_40_plus_share_low top_cell_share nearly_only_gender ungrouped_share text_status audience_doubt is_doubtful "
    "control_kind"
)
"""These tell where most columns are adaudit's. No release has dropped one."""
_USUAL = "female_share unknown_share subclasses label_source library_url target_age_min target_age_max is_synthetic"
"""These tell only where every other column is adaudit's too."""
_ADULT_CELLS = ",".join(
    f"{gender}_{age}".replace("-", "_").replace("+", "_plus") for gender in ("female", "male") for age in AGES[1:-1]
)
_REVIEW = {"key", "adid", "correctlabel"}
_IMAGE_OBJECTS = {"adid", "imagesha256", "boxleft"}
_LEAST_OVERLAP = 0.8
"""Of a listed header's columns and a file's, so that a table is still known when it gains or loses a few."""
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
    is_whole = any(len(names & known) >= _LEAST_OVERLAP * max(len(names), len(known)) for known in _own_headers())
    if is_whole or names >= _IMAGE_OBJECTS:
        raise own_output("one of its tables")
    others = names.difference(*_own_headers())
    # Many of the API's names are adaudit's too. Those that are not show that the table came from the API.
    if is_mapped or 2 * len(others) >= len(names) or not others.isdisjoint(map(bare, (*READ_FIELDS, *OTHER_NAMES))):
        return
    is_usual = not names.isdisjoint(map(bare, _USUAL.split())) or _ADULT_CELLS in ",".join(header)
    if not names.isdisjoint(map(bare, _COINED.split())) or (is_usual and not others):
        raise own_output("the result of a query")


def refuse_own_document(start: bytes) -> None:
    """`start` is of a file that holds no table of ads."""
    if _SIGNATURE.search(start):
        raise own_output("a report, a dossier or an export's note")


@cache
def _own_headers() -> list[set[str]]:
    """A line for each table of any release. They are listed, since the readers must not depend on the measures."""
    lines = Path(__file__).with_name("own_headers.csv").read_text(encoding="utf-8").splitlines()
    return [set(map(bare, line.split(","))) for line in lines]
