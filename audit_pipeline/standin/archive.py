"""Which ads the stand-in returns for a request, and in what form."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from audit_pipeline.raw.api.coverage import COMMERCIAL_ADS_KEPT
from audit_pipeline.raw.api.queries import AD_TYPES, ANY_TYPE, EVERYTHING, MOST_PAGE_IDS
from audit_pipeline.raw.api.windows import ARCHIVE_OPENED
from audit_pipeline.tables.common import EU

Ad = dict[str, Any]
Order = Callable[[Ad], str]
"""Gives each ad a place of its own."""

REMOVAL_NOTICE = "This content was removed because it didn't follow our Advertising Standards."

_CATEGORIES = {**{ad_type: name for name, ad_type in AD_TYPES.items()}, "CREDIT_ADS": "credit", ANY_TYPE: None}
_TEXTS = ("ad_creative_bodies", "ad_creative_link_titles", "ad_creative_link_descriptions")
_DEFAULT_FIELDS = "id,page_id,ad_snapshot_url,ad_delivery_start_time,ad_delivery_stop_time"
_ALWAYS_SENT = ("id", "synthetic", "planted_label")
_HOME = "IE"
"""Where an ad ran if it names no country."""


@dataclass
class RefusalError(Exception):
    code: int
    message: str
    subcode: int | None = None
    status: int = 400
    advice: str | None = None


def declared_category(ad: Ad) -> str | None:
    category: str | None = ad.get("declared_category", ad.get("planted_label"))
    return category


def place_of(ad: Ad) -> str:
    return f"{ad['ad_delivery_start_time']} {ad['id']}"


def search(
    ads: list[Ad], parameters: Mapping[str, str], today: date, forgets: bool, order: Order = place_of
) -> list[Ad]:
    """The ads that match, in falling order: as a rule, newest first."""
    countries, pages = (set(_listed(parameters.get(name))) for name in ("ad_reached_countries", "search_page_ids"))
    terms, ad_type = parameters.get("search_terms", ""), parameters.get("ad_type", ANY_TYPE)
    first = parameters.get("ad_delivery_date_min", str(ARCHIVE_OPENED))
    last = parameters.get("ad_delivery_date_max", str(today))
    if not countries or not all(re.fullmatch("[A-Z]{2}|ALL", code) and code != "UK" for code in countries):
        raise RefusalError(100, "(#100) ad_reached_countries must list country codes")
    if not (terms or pages) or len(terms) > 100 or len(pages) > MOST_PAGE_IDS:
        raise RefusalError(100, "(#100) Give search_terms of up to 100 characters, or up to 10 search_page_ids")
    if ad_type not in _CATEGORIES:
        raise RefusalError(1009, "That ad_type is not supported.", 2334020)
    for day, subcode in ((first, 2334029), (last, 2334030)):
        if not str(ARCHIVE_OPENED) <= day <= str(today):
            raise RefusalError(100, f"A delivery date must lie between {ARCHIVE_OPENED} and today.", subcode)
    is_exact = parameters.get("search_type") == "KEYWORD_EXACT_PHRASE"
    needles = [] if terms == EVERYTHING else [part.strip() for part in terms.lower().split("," if is_exact else None)]
    status = parameters.get("ad_active_status", "ACTIVE")
    oldest = str(today - COMMERCIAL_ADS_KEPT - timedelta(days=1)) if forgets else ""

    def matches(ad: Ad) -> bool:
        stop = (ad.get("ad_delivery_stop_time") or str(date.max))[:10]
        if ad["ad_delivery_start_time"][:10] > last or stop < first:
            return False
        reached = reached_countries(ad)
        return (
            (declared_category(ad) == "political" or (bool(reached & EU) and stop > oldest))
            and bool(countries & {"ALL", *reached})
            and _CATEGORIES[ad_type] in (None, declared_category(ad))
            and status in ("ALL", "ACTIVE" if stop >= str(today) else "INACTIVE")
            and (not pages or ad["page_id"] in pages)
            and all(needle in _text(ad) for needle in needles)
        )

    return sorted(filter(matches, ads), key=order, reverse=True)


def as_sent(ad: Ad, parameters: Mapping[str, str], token: str) -> Ad:
    link = f"https://ads.example/render_ad/?id={ad['id']}&access_token={token}"
    names = {*parameters.get("fields", _DEFAULT_FIELDS).split(","), *_ALWAYS_SENT}
    whole = {**ad, "ad_snapshot_url": link, "synthetic": True}
    if ad.get("is_taken_down") and parameters.get("unmask_removed_content") != "true":
        whole["ad_creative_bodies"] = [REMOVAL_NOTICE]
    return {name: value for name, value in whole.items() if name in names and value not in (None, "", [])}


def _listed(written: str | None) -> list[str]:
    try:
        return [str(item) for item in json.loads(written or "[]")]
    except (ValueError, TypeError):
        return re.findall(r"[\w-]+", written or "")


def reached_countries(ad: Ad) -> set[str]:
    counted = {row["country"] for row in ad.get("age_country_gender_reach_breakdown", ())}
    return {*counted, *ad.get("reached_countries", ())} or {_HOME}


def _text(ad: Ad) -> str:
    return " ".join(text for name in _TEXTS for text in ad.get(name, ())).lower()
