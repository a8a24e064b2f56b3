"""What is asked of the API."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property

from audit_pipeline.storage.files import sha256_json
from audit_pipeline.wording import counted

ANY_TYPE = "ALL"
AD_TYPES = {
    "housing": "HOUSING_ADS",
    "employment": "EMPLOYMENT_ADS",
    "credit": "FINANCIAL_PRODUCTS_AND_SERVICES_ADS",
    "political": "POLITICAL_AND_ISSUE_ADS",
}
EVERYTHING = "''"
"""The API needs terms or page ids. These terms match any ad."""

MOST_PAGE_IDS = 10


@dataclass(frozen=True)
class Query:
    kind: str
    country: str
    ad_type: str = ANY_TYPE
    search_terms: str | None = None
    """In double quotes for an exact phrase."""
    page_ids: tuple[str, ...] = ()

    @cached_property
    def id(self) -> str:
        return f"{self.kind}-{self.country}-{sha256_json(asdict(self))[:8]}"

    @property
    def parameters(self) -> dict[str, str]:
        parameters = {
            "ad_reached_countries": json.dumps([self.country]),
            "ad_type": self.ad_type,
            "ad_active_status": "ALL",
        }
        if self.page_ids:
            parameters["search_page_ids"] = json.dumps(self.page_ids)
        if terms := self.search_terms:
            parameters["search_terms"] = terms
            if terms[0] == terms[-1] == '"':
                parameters.update(search_terms=terms[1:-1], search_type="KEYWORD_EXACT_PHRASE")
        return parameters

    @property
    def subject(self) -> str:
        if self.page_ids:
            return f"page {self.page_ids[0]}" if len(self.page_ids) == 1 else counted(len(self.page_ids), "page")
        return "any text" if self.search_terms == EVERYTHING else str(self.search_terms)

    def __str__(self) -> str:
        return f"{self.kind} query for {self.subject} ({self.country}, {self.ad_type})"


def page_queries(kind: str, country: str, ad_type: str, page_ids: Iterable[str]) -> list[Query]:
    pages = tuple(dict.fromkeys(page_ids))
    return [
        Query(kind, country, ad_type, page_ids=pages[start : start + MOST_PAGE_IDS])
        for start in range(0, len(pages), MOST_PAGE_IDS)
    ]
