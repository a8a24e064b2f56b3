"""A finding in about twenty plain words. It says no more than the finding's sentence, and keeps its proviso."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from audit_pipeline.publish.report.names import name_of
from audit_pipeline.skew.findings.left_out import OUTSIDE_SETTING
from audit_pipeline.skew.findings.phrases import NOUNS, OTHER_GENDER, country_name, one_line, people
from audit_pipeline.skew.subclass_names import PAIRED_WITH, subclass_name
from audit_pipeline.tables.common import META
from audit_pipeline.wording import counted, name_of_platform

Row = Mapping[str, Any]

_OTHERS = "the advertiser’s other ads included"
_GROUNDS = {"origin": "origin or language", "family": "family status"}
_ONE_AGE_RANGE = re.compile(r"The disclosed target ages are (\d+ (?:to \d+|or over))\.")
_WHOLE_AUDIENCE = re.compile(r"[\w ]+ were 100% of each ad")
_NARROWER = re.compile(r"ads, ([\d,]+) \w+ shown (only|99% or more) to people aged (\d+) or (under|over)\.$")
_AS_FAR = re.compile(r"; (\S+ of \S+ ordinary advertisers? lay as far) from that, on either side\.$")


def headline(finding: Row) -> str:
    """Plain text, from a row of `findings`. It holds the advertiser's name, so escape it."""
    mark = "Dismissed: " if finding["is_dismissed"] else "Unconfirmed: " if finding["status"] == "lead" else ""
    said = _HEADLINES.get(finding["kind"], _by_title)(finding)
    return f"{mark}{said[:1].upper()}{said[1:]}."


def unnamed_headline(finding: Row) -> str:
    """For a place that must not name the advertiser of a lead."""
    return headline({**finding, "is_unnamed": True})


def _ads(finding: Row) -> str:
    noun, platform = f"{NOUNS[finding['label']]} ad", finding["platform"]
    on = "" if platform == META else f" on {name_of_platform(platform)}"
    if finding["is_across_advertisers"]:
        kind = f" ({_short_name(finding['subclass'])})" if finding["subclass"] else ""
        return f"{noun}s{kind}{on}{_in_country(finding)}"
    name, page_id = finding["page_name"], finding["page_id"]
    owner = f"“{one_line(name)}”" if name else f"page {page_id}" if page_id else "an unknown page"
    if finding.get("is_unnamed"):
        owner = "one advertiser"
    elif others := finding["page_ids"][1:]:
        owner += f" and {counted(len(others), 'page')} with the same payer or beneficiary"
    return f"{f'a {noun}' if finding['ads'] == 1 else counted(finding['ads'], noun)}{on} from {owner}"


def _in_country(finding: Row) -> str:
    return f" in {country_name(finding['country'])}" if finding["country"] else ""


def _short_name(subclass: str) -> str:
    return subclass_name(subclass).partition(", ISCO-08")[0]


def _were(finding: Row) -> str:
    return f"{_ads(finding)} {'was' if finding['ads'] == 1 else 'were'}"


def _whole_percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def _though(finding: Row, proviso: str) -> str:
    """A sentence gives its proviso after the ads' size, which is in brackets."""
    if OUTSIDE_SETTING in finding["sentence"]:
        return ", though the record shows that others were reached too"
    return f", though {proviso}" if "), though " in finding["sentence"] else ""


def _against_ordinary_ads(finding: Row, targeting: str = "") -> str:
    return (
        f"{people(finding['audience_group'])} were {_whole_percent(finding['share'])} of the "
        f"{'average ' * (finding['ads'] > 1)}audience for {_ads(finding)}{targeting}, "
        f"against {_whole_percent(finding['baseline_share'])} for ordinary ads"
    )


def _open_to_all(finding: Row) -> str:
    return _against_ordinary_ads(finding, ", open to all")


def _occupation_contrast(finding: Row) -> str:
    first, second = map(_short_name, finding["subclass"].split(PAIRED_WITH))
    return (
        f"women averaged {_whole_percent(finding['share'])} of the audience for {first} ads{_in_country(finding)}, "
        f"against {_whole_percent(finding['baseline_share'])} for the same advertisers’ {second} ads"
    )


def _pay_gap(finding: Row) -> str:
    within = ", within an occupation" * ("within an occupation the better paid" in finding["sentence"])
    return (
        f"among {_ads(finding)} that were open to all, those with better pay reached a smaller share of "
        f"{people(finding['audience_group'])}{within}"
    )


def _reached_none(finding: Row) -> str:
    group = finding["audience_group"]
    none = "no" if _WHOLE_AUDIENCE.match(finding["evidence"]) else "almost no"
    whom = people(group) if group in OTHER_GENDER else "other ages"
    proviso = _though(finding, f"{_OTHERS} {whom}")
    return f"{_ads(finding)} reached {none} {people(group)}{_narrower(finding)}{proviso}"


def _narrower(finding: Row) -> str:
    if not (found := _NARROWER.search(finding["sentence"])):
        return ""
    number, extent, age, side = found.groups()
    return (
        f", and {number} of them {'almost ' * (extent != 'only')}nobody {'over' if side == 'under' else 'under'} {age}"
    )


def _audience_gap(finding: Row) -> str:
    """One advertiser's is no test, and means little without the number of ordinary ones that are like it."""
    as_far = _AS_FAR.search(finding["sentence"])
    return f"{_against_ordinary_ads(finding)}; {f'{as_far[1]} out, and ' if as_far else ''}the cause is unknown"


def _gender_targeted(finding: Row) -> str:
    left_out = finding["audience_group"]
    proviso = _though(finding, f"{_OTHERS} {people(left_out)}")
    return f"{_were(finding)} set to be shown only to {people(OTHER_GENDER[left_out])}{proviso}"


def _age_targeted(finding: Row) -> str:
    one_range = _ONE_AGE_RANGE.match(finding["evidence"])
    whom = f"people aged {one_range[1]}" if one_range else "some adult ages"
    is_split = "though between them they covered every adult age" in finding["sentence"]
    proviso = _though(finding, "together they covered all" if is_split else f"{_OTHERS} other ages")
    return f"{_were(finding)} {'each ' * (not one_range)}set to be shown only to {whom}{proviso}"


def _by_title(finding: Row) -> str:
    return f"{name_of(finding['kind'])}: {_ads(finding)}"


_HEADLINES: dict[str, Callable[[Row], str]] = {
    "platform_skew": _open_to_all,
    "delivery_skew": _open_to_all,
    "audience_gap": _audience_gap,
    "occupation_contrast": _occupation_contrast,
    "pay_gap": _pay_gap,
    "single_gender_delivery": _reached_none,
    "age_limited_delivery": _reached_none,
    "gender_targeted": _gender_targeted,
    "age_targeted": _age_targeted,
    "location_excluded": lambda finding: (
        f"{_were(finding)} set not to be shown in some places{_though(finding, 'some ads of theirs chose one')}"
    ),
    "not_in_category": lambda finding: f"{_were(finding)} not found in Meta’s special category for such ads",
    "exclusionary_wording": lambda finding: (
        f"{_ads(finding)} used words that may put people off on the ground of "
        f"{_GROUNDS.get(finding['ground'], finding['ground'])}"
    ),
}
