"""A study's answer: what was found, what was looked for in vain, and what could not be looked for."""

import shlex
from dataclasses import dataclass
from typing import Any

import duckdb

from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.publish.report.cell_references import Cells, read_cells
from audit_pipeline.skew.findings.confirmation import CHECK_BY_SAMPLE, CHECK_LEADS
from audit_pipeline.skew.findings.kinds import ACROSS_ADVERTISERS, KINDS
from audit_pipeline.skew.findings.tables import FINDING_CHECKS, FINDINGS
from audit_pipeline.tables.common import AUDITED_CLASSES
from audit_pipeline.wording import counted

HEADLINES = 3
LISTED_PER_KIND = 100

_TOTALS = """
SELECT count(*) AS total, count(*) FILTER (is_across_advertisers) AS on_platform,
       count(*) FILTER (status = 'lead') AS leads,
       count(*) FILTER (status = 'lead' AND is_across_advertisers) AS leads_on_platform,
       count(DISTINCT page_id) FILTER (status = 'confirmed') AS advertisers,
       count(*) FILTER (is_exploratory) AS exploratory, count(*) FILTER (reviewed_ads = ads) AS reviewed,
       (SELECT count(*) FROM findings WHERE is_dismissed) AS dismissed
FROM findings WHERE NOT is_dismissed
"""
_BY_COUNTRY = """
SELECT country, count(*) FILTER (status = 'confirmed' AND NOT is_dismissed),
       count(*) FILTER (status = 'lead' AND NOT is_dismissed)
FROM findings GROUP BY country ORDER BY country
"""
_UNDERMINED = """
SELECT finding_id FROM findings
WHERE status = 'lead' AND reviewed_ads < ads AND label IN (SELECT label FROM label_errors WHERE is_failed)
"""
# The repeats cover women and people aged 45 or over, and so their opposites. They say nothing of a single age band.
_SURVIVAL = f"""
SELECT finding_id, survives FROM findings JOIN robustness USING (platform, label, country)
WHERE kind IN {[name for name, kind in KINDS.items() if kind.is_repeated]}
      AND is_across_advertisers AND subclass IS NULL AND variation = 'headline'
      AND ad_set = if(kind = 'audience_gap', 'all', 'open')
      AND robustness.audience_group
          = CASE findings.audience_group WHEN 'male' THEN 'female' WHEN '18-44' THEN '45+'
            ELSE findings.audience_group END
"""


@dataclass(frozen=True)
class Answer:
    findings: list[Cells]
    """By rank, and no more than `LISTED_PER_KIND` of a kind and status, besides each country's first few."""
    checks: dict[tuple[str, str], Cells]
    total: int
    on_platform: int
    leads: int
    leads_on_platform: int
    advertisers: int
    """Those with a confirmed finding."""
    exploratory: int
    reviewed: int
    dismissed: int
    """These are in none of the other counts."""

    @property
    def verdict(self) -> str:
        if self.dismissed:
            return f"{self._open_verdict if self.total else 'No open finding or lead'}; {self.dismissed:,} dismissed"
        return self._open_verdict if self.total else self.null_verdict

    @property
    def dismissals(self) -> list[Cells]:
        return [finding for finding in self.findings if finding["is_dismissed"]]

    @property
    def _open_verdict(self) -> str:
        confirmed, on_platform = self.total - self.leads, self.on_platform - self.leads_on_platform
        leads = f"{counted(self.leads, 'lead')} to check"
        if not confirmed:
            return f"No confirmed finding yet, and {leads}"
        rest, across = confirmed - on_platform, "delivery across advertisers"
        whose = f"the ads of {counted(self.advertisers, 'advertiser')}" if self.advertisers else "single ads"
        about = (
            f": {on_platform:,} on {across}, {rest:,} on {whose}"
            if rest and on_platform
            else f", on {whose if rest else across}"
        )
        return f"{counted(confirmed, 'confirmed finding')}{about}{f'; and {leads}' * bool(self.leads)}"

    @property
    def lead_checks(self) -> list[tuple[str, str]]:
        """How many leads of each sort there are, with no name, and the command that checks them."""
        sorts = (
            (
                self.leads - self.leads_on_platform,
                "whose labels must be confirmed before an advertiser is named",
                CHECK_LEADS,
            ),
            (
                self.leads_on_platform,
                "across advertisers, which only labels from a blind sample can settle",
                CHECK_BY_SAMPLE,
            ),
        )
        return [(f"{counted(count, 'lead')} {what}", command) for count, what, command in sorts if count]

    @property
    def null_verdict(self) -> str:
        """Without a test across advertisers, no finding is not the same as nothing found."""
        if any(check["status"] == "nothing_found" for check in self.checks_across_advertisers):
            return "Nothing found in what could be checked"
        return "Too little data to say whether delivery was skewed"

    @property
    def standing(self) -> list[Cells]:
        return [finding for finding in self.findings if not (finding["is_dismissed"] or finding["is_undermined"])]

    @property
    def headlines(self) -> list[Cells]:
        """For the summary. A lead is here only if it names nobody."""
        return foremost([f for f in self.standing if f["status"] == "confirmed" or f["is_across_advertisers"]])[
            :HEADLINES
        ]

    @property
    def checks_across_advertisers(self) -> list[Cells]:
        return [check for kind in (*ACROSS_ADVERTISERS, "audience_gap") for check in self.of_kind(kind)]

    def count(self, kind: str) -> int:
        return sum(check["findings"] for check in self.of_kind(kind))

    def of_kind(self, kind: str) -> list[Cells]:
        return [self.checks[kind, label] for label in AUDITED_CLASSES if (kind, label) in self.checks]


def foremost(findings: list[Cells]) -> list[Cells]:
    """From findings by rank. Confirmed ones come first, and the first of each kind comes before any second."""
    firsts = {(finding["kind"], finding["status"]): finding["rank"] for finding in reversed(findings)}.values()
    return sorted(
        findings,
        key=lambda f: (f["status"] == "lead", f["is_minor"], f["rank"] not in firsts, not f["is_across_advertisers"]),
    )


def read_answer(database: duckdb.DuckDBPyConnection) -> Answer:
    """From a database that shows one platform."""
    first = f"""
    true QUALIFY row_number() OVER (PARTITION BY kind, status, is_dismissed ORDER BY rank) <= {LISTED_PER_KIND}
              OR row_number() OVER (PARTITION BY country, status, is_dismissed ORDER BY rank) <= {HEADLINES}
    """
    checks = {(check["kind"], check["label"]): check for check in read_cells(database, FINDING_CHECKS)}
    return Answer(read_findings(database, first), checks, **fetch_dicts(database, _TOTALS)[0])


def read_findings(database: duckdb.DuckDBPyConnection, where: str, *values: Any) -> list[Cells]:
    """By rank. One whose gap was repeated also says, under `survives`, whether it held every time.

    The repeats share their labels' faults, so they vouch for no lead that `is_undermined` by a failed blind sample.
    """
    survival = dict(database.execute(_SURVIVAL).fetchall())
    undermined = {finding_id for (finding_id,) in database.execute(_UNDERMINED).fetchall()}
    findings = read_cells(database, FINDINGS, where, *values)
    for finding in findings:
        finding["is_undermined"] = finding["finding_id"] in undermined
        finding["survives"] = None if finding["is_undermined"] else survival.get(finding["finding_id"])
    return sorted(findings, key=lambda finding: finding["rank"])


def review_command(finding: Cells) -> str:
    """The command that checks a lead."""
    if finding["is_across_advertisers"]:
        return CHECK_BY_SAMPLE
    return shlex.join(["adaudit", "review", "--finding", finding["finding_id"]])


def review_state(finding: Cells) -> str:
    """Whether a person has checked that the finding's ads are of its class."""
    ads, reviewed = finding["ads"], finding["reviewed_ads"]
    if reviewed == ads:
        return f"{'Label' if ads == 1 else 'Labels'} checked by a person"
    if reviewed:
        return f"Labels: {reviewed:,} of {ads:,} checked by a person"
    return f"{'Label' if ads == 1 else 'Labels'} not checked by a person"


def read_country_counts(database: duckdb.DuckDBPyConnection) -> dict[str | None, tuple[int, int]]:
    """Each country's confirmed findings and leads. One whose findings were all dismissed has none of either."""
    return {country: (confirmed, leads) for country, confirmed, leads in database.execute(_BY_COUNTRY).fetchall()}
