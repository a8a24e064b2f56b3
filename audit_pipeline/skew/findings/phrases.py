"""The words that findings share."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from audit_pipeline import wording
from audit_pipeline.skew.findings.evidence import Row
from audit_pipeline.skew.subclass_names import subclass_name
from audit_pipeline.tables.common import META
from audit_pipeline.wording import counted, name_of_country, name_of_platform, printable

NOUNS = {"housing": "housing", "employment": "job", "credit": "credit or insurance"}
OTHER_GENDER = {"female": "male", "male": "female"}

_CLASSERS = {
    "model": "a model",
    "declared": "the declared category",
    "llm": "a language model",
    "imported": "an imported file",
    "person": "a reviewer",
}
_ALL = {2: "both", 3: "all three", 4: "all four", 5: "all five"}
_LISTED = 3
_WITH_ARTICLE = ("NL", "GB", "US")


def people(group: str) -> str:
    return {"female": "women", "male": "men"}.get(group) or f"people aged {ages(group)}"


def ages(band: str) -> str:
    return band.replace("-", " to ").replace("+", " or over")


def country_name(code: str | None) -> str:
    name = name_of_country(code) if code else "an unknown country"
    return f"the {name}" if code in _WITH_ARTICLE else name


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def listed(items: Iterable[str], word: str = "and", most: int | None = _LISTED) -> str:
    """Distinct items as a phrase, with a count in place of all but the first few."""
    distinct = list(dict.fromkeys(items))
    if most and len(distinct) > most + 1:
        distinct[most:] = [f"{len(distinct) - most:,} more"]
    return wording.listed(distinct, word)


def page_name(ads: Sequence[Row]) -> str | None:
    """Pages are renamed, so it is the name on the latest ad."""
    named = sorted((str(ad["started_at"] or ""), ad["page_name"]) for ad in ads if ad["page_name"])
    return named[-1][1] if named else None


def by_page(ads: Sequence[Row]) -> list[list[Row]]:
    """Each page's ads, from the page with the earliest, which later ads do not change."""
    pages: dict[str | None, list[Row]] = {}
    for ad in sorted(ads, key=lambda ad: (ad["started_at"] or datetime.max, ad["ad_id"])):
        pages.setdefault(ad["page_id"], []).append(ad)
    return list(pages.values())


def advertisers_of(ads: Sequence[Row]) -> int:
    return len({ad["advertiser"] for ad in ads if ad["page_id"]})


def quoted_page(ads: Sequence[Row]) -> str:
    return f"“{one_line(name)}”" if (name := page_name(ads)) else f"page {ads[0]['page_id']}"


def subject(ads: Sequence[Row], is_across_advertisers: bool, subclass: str | None) -> str:
    """Says whose ads they are and who classed them, since a sentence may be quoted alone."""
    classer = wording.listed(sorted({_CLASSERS[ad["label_source"]] for ad in ads}), "or")
    noun = NOUNS[ads[0]["label"]]
    kind = f"{noun} ads" if len(ads) > 1 else f"a {noun} ad"
    if subclass:
        kind += f" ({subclass_name(subclass)})"
    if is_across_advertisers:
        owner = counted(advertisers_of(ads), "advertiser")
    elif len(pages := by_page(ads)) > 1:
        payer = one_line(pages[0][0]["shared_payer"])
        owner = f"{len(pages):,} pages that advertise for “{payer}” ({listed(map(quoted_page, pages))})"
    elif name := page_name(ads):
        owner = f"the page “{one_line(name)}”"
    else:
        owner = f"page {ads[0]['page_id']}" if ads[0]["page_id"] else "an unknown page"
    number = "One ad" if len(ads) == 1 else counted(len(ads), "ad")
    where = "" if ads[0]["platform"] == META else f" on {name_of_platform(ads[0]['platform'])}"
    return f"{number}{where} from {owner}, which {classer} classed as {kind},"


def were(ads: Sequence[Row]) -> str:
    return "was" if len(ads) == 1 else "were"


def audience_size(ad: Row) -> int:
    """Its reach, or else its least impressions. It is 1 where neither is known, so that it can weigh a mean."""
    return int(ad["reach"] or ad["impressions_lower"] or 1)


def size(ads: Sequence[Row], *, with_country: bool = True) -> str:
    """Reach summed over ads counts exposures, and only one ad's counts people. The main country comes first."""
    reach = sum(ad["reach"] or 0 for ad in ads)
    impressions = sum(ad["impressions_lower"] or 0 for ad in ads if ad["reach"] is None)
    parts = []
    if reach:
        parts.append(f"{counted(reach, 'adult account')} reached" if len(ads) == 1 else counted(reach, "exposure"))
        if with_country and ads[0]["country"]:
            parts[0] += f" in {country_name(ads[0]['country'])}{_everywhere(ads, reach)}"
    if impressions:
        parts.append(f"at least {counted(impressions, 'impression')}")
    return " and ".join(parts) or "size not known"


def _everywhere(ads: Sequence[Row], in_main_country: int) -> str:
    whole = sum(ad["whole_reach"] or 0 for ad in ads)
    if whole <= in_main_country:
        return ""
    countries = {country for ad in ads for country in ad["countries"] or ()}
    if None in countries:
        return f", and {whole:,} in all"
    return f", and {whole:,} in {_ALL.get(len(countries), f'all {len(countries)}')} countries"
