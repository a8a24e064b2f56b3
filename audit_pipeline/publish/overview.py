"""What the summary and the report both say about a study, read from its database."""

from dataclasses import dataclass
from typing import Any

import duckdb

from audit_pipeline.publish.extent import Extent, read_extent
from audit_pipeline.publish.query import fetch_dicts
from audit_pipeline.skew.robustness.agreement import reviewer_agreement
from audit_pipeline.tables.common import AUDITED_CLASSES, CATEGORY_CLASSES, LABELS, META
from audit_pipeline.tables.raw import MOST_REJECTED
from audit_pipeline.tables.snapshots import AUDIENCE_DOUBTS
from audit_pipeline.wording import counted, listed, name_of_platform, percent

Row = dict[str, Any]

_OTHER_SOURCES = {"declared": "declared categories", "llm": "a language model", "imported": "imported files"}

_MOSTLY_REJECTED = f"FROM sources WHERE status = 'active' AND rejected > {MOST_REJECTED} * records"
_FILES_NAMED = 20
_EVER_AUDITED = f"FROM ad_labels WHERE label IN {AUDITED_CLASSES} OR model_label IN {AUDITED_CLASSES}"
_FAILED = """
SELECT label, sum(correct_ads) AS correct, sum(predicted_ads) AS sampled FROM label_errors
WHERE is_failed AND slice = 'all' GROUP BY label ORDER BY label
"""
_CHECKED = """
SELECT text_sha256, reviewer, label, label_source, is_informed FROM corrections WHERE label_source = 'person'
ORDER BY correction_number
"""

_TOTALS = f"""
SELECT count(*) AS ads, count(DISTINCT page_id) AS advertisers, count(*) - count(page_id) AS ads_without_advertiser,
       count(*) FILTER (is_synthetic) AS synthetic_ads,
       min(started_at)::DATE AS first_start, max(started_at)::DATE AS last_start, count(started_at) AS dated_ads,
       (SELECT count(*) FROM ad_skew WHERE audience_doubt IS NULL) AS ads_with_demographics,
       list_sort(list(DISTINCT platform)) AS platforms,
       min(requested_at)::DATE AS first_request, max(requested_at)::DATE AS last_request,
       -- In decimals, whose sum is the same in any order.
       (SELECT avg(female_share::DECIMAL(18, 15)) FROM ad_skew WHERE audience_doubt IS NULL) AS female_share,
       (SELECT mode FROM classifier) AS mode,
       (SELECT count(reviewer) FROM ad_labels) AS reviewed,
       (SELECT count(reviewer) {_EVER_AUDITED}) AS reviewed_audited,
       (SELECT count(*) {_EVER_AUDITED}) AS ever_audited,
       (SELECT count(DISTINCT text_sha256) FROM corrections WHERE is_disputed) AS disputed,
       (SELECT histogram(country) FROM ad_audiences WHERE is_main_country) AS countries,
       (SELECT count(*) FROM ad_labels WHERE is_doubtful AND is_language_supported AND label = 'unclear') AS held_back,
       (SELECT count(*) FROM ad_labels WHERE is_doubtful AND label <> 'unclear') AS doubtful,
       (SELECT count(*) FROM ad_labels WHERE label = 'unclear' AND NOT is_language_supported) AS unsupported,
       (SELECT count(*) FROM ad_labels WHERE label = 'unclear') AS unclear,
       (SELECT count(*) FROM ad_labels WHERE label = 'unclear' AND is_language_supported IS NULL) AS wordless,
       (SELECT histogram(label_source) FROM ad_labels) AS label_sources,
       (SELECT histogram(category) FROM (SELECT unnest(declared_categories) AS category FROM ad_labels)) AS declared,
       (SELECT count(*) FROM observations) AS observations,
       (SELECT histogram(audience_doubt) FROM ads) AS audience_doubts,
       (SELECT count(DISTINCT ad_id) FROM observations WHERE is_text_suspect) AS suspect_texts,
       (SELECT count(*) FROM rejected_records) AS rejected,
       (SELECT count(*) FROM sources WHERE status = 'active') AS sources,
       (SELECT count(*) {_MOSTLY_REJECTED}) AS mostly_rejected,
       (SELECT count(*) FROM refused_files WHERE status = 'lacking' AND outcome = 'refused') AS refused,
       (SELECT count(*) FROM refused_files WHERE status = 'lacking' AND outcome = 'skipped') AS skipped,
       (SELECT count(*) FROM refused_files WHERE status = 'same_name_imported') AS offered_again,
       (SELECT count(*) FROM sources WHERE status = 'own_output') AS own_output,
       (SELECT count(*) FROM sources WHERE status = 'withdrawn') AS withdrawn,
       (SELECT count(*) FROM sources WHERE status = 'superseded') AS superseded
FROM ads
"""


@dataclass(frozen=True)
class Overview:
    totals: Row
    classes: list[Row]
    failed: list[Row]
    """The classes that failed a blind sample, with the `correct` and `sampled` labels of each."""
    agreement: list[str]
    """A sentence on each pair of reviewers."""
    extent: Extent | None = None

    def of_one_platform(self, database: duckdb.DuckDBPyConnection) -> "Overview":
        """The same, from the study's database while it shows one platform."""
        return overview_of(database) if len(self.totals["platforms"] or ()) > 1 else self

    @property
    def is_synthetic(self) -> bool:
        return bool(self.totals["synthetic_ads"])

    @property
    def failed_sample(self) -> str:
        """What must be said before any result. Empty if no blind sample failed."""
        if not self.failed:
            return ""
        counts = [f"{row['correct']:,} of {counted(row['sampled'], row['label'] + ' label')}" for row in self.failed]
        return (
            f"A blind sample failed: a person agreed with {listed(counts)}. "
            "Do not rely on a figure about such ads until their labels are checked."
        )

    @property
    def audited_ads(self) -> int:
        return sum(row["ads"] for row in self.classes if row["label"] in AUDITED_CLASSES)

    @property
    def doubtful_audited_ads(self) -> int:
        return sum(row["doubtful_ads"] for row in self.classes if row["label"] in AUDITED_CLASSES)

    @property
    def platforms(self) -> str:
        return listed([name_of_platform(code) for code in self.totals["platforms"] or [META]])

    @property
    def source(self) -> str:
        """Where a chart's figures come from, and when. Its dates are the data's own, so a rebuild gives the same."""
        totals, platforms = self.totals, self.totals["platforms"] or [META]
        names = ["Meta Ad Library" if code == META else f"tables from {name_of_platform(code)}" for code in platforms]
        origin = "synthetic ads, which say nothing about any real platform" if self.is_synthetic else listed(names)
        first, last = totals["first_start"], totals["last_start"]
        dates = [
            *[f"Ads started {first if first == last else f'{first} to {last}'}."] * bool(first),
            *[f"Last collected on {totals['last_request']}."] * bool(totals["last_request"]),
        ]
        checked = f"A person has checked {totals['reviewed']:,} of {counted(totals['ads'], 'label')}."
        return " ".join([f"Source: {origin}.", *(dates or ["The data gives no dates."]), checked])

    @property
    def audited_counts(self) -> list[str]:
        ads = {label: sum(row["ads"] for row in self.classes if row["label"] == label) for label in AUDITED_CLASSES}
        return [counted(count, f"{label} ad") for label, count in ads.items() if count]

    @property
    def ads_in_doubt(self) -> int:
        return sum((self.totals["audience_doubts"] or {}).values())

    @property
    def demographics(self) -> str:
        """What the ads behind the means have."""
        return "usable demographics" if self.ads_in_doubt else "demographics"

    @property
    def main_countries(self) -> list[str]:
        """Those with a tenth of the ads or more, provided that together they have most."""
        ads, counts = self.totals["ads_with_demographics"] + self.ads_in_doubt, self.totals["countries"] or {}
        large = sorted((code for code in counts if 10 * counts[code] >= ads), key=lambda code: (-counts[code], code))
        return large if 2 * sum(counts[code] for code in large) > ads else []

    @property
    def scope(self) -> str:
        totals = self.totals
        sentence = (
            f"{counted(totals['ads'], 'ad')} from {counted(totals['advertisers'], 'known advertiser')}, "
            f"in {counted(totals['sources'], 'file')}; {totals['ads_with_demographics']:,} with {self.demographics}."
        )
        if totals["female_share"] is not None and not totals["platforms"][1:]:
            sentence += f" Women were {percent(totals['female_share'])} of the average ad's audience."
        return sentence

    @property
    def labelling(self) -> str:
        reviewed = f"{self.totals['reviewed']:,}" if self.totals["reviewed"] else "none"
        given = self.totals["label_sources"] or {}
        others = [f"{name} ({given[source]:,})" for source, name in _OTHER_SOURCES.items() if source in given]
        sources = listed([f"the {self.totals['mode']} model", *others])
        return f"Labels come from {sources}, and a person has checked {reviewed} of them."

    @property
    def unlabelled(self) -> str:
        """How many ads have no label, and why. Empty if all have one."""
        totals = self.totals
        causes = {
            "in a language that the model does not read": totals["unsupported"],
            "with no words": totals["wordless"],
            "too doubtful to call": totals["unclear"] - totals["unsupported"] - totals["wordless"],
        }
        why = listed([f"{count:,} {cause}" for cause, count in causes.items() if count])
        return f"{totals['unclear']:,} of {counted(totals['ads'], 'ad')} could not be read: {why}." if why else ""

    def _none_labelled(self, label: str) -> str:
        declared = sum(
            ads for name, ads in (self.totals["declared"] or {}).items() if CATEGORY_CLASSES.get(name) == label
        )
        if not (declared or self.unlabelled):
            return f"No {label} ads were found in these files."
        though = (
            f", though {declared:,} {'were' if declared > 1 else 'was'} declared in that category" if declared else ""
        )
        hidden = " Some may be among those that could not be read." if self.unlabelled else ""
        return f"No ad is labelled {label}{though}.{hidden}"

    @property
    def gaps(self) -> list[str]:
        """What the study lacks or left out."""
        totals = self.totals
        if not totals["ads"]:
            gaps = ["The study has no ads."]
        else:
            found = {row["label"] for row in self.classes}
            gaps = [self._none_labelled(label) for label in AUDITED_CLASSES if label not in found]
            gaps += filter(None, [self.unlabelled])
            if not totals["ads_with_demographics"]:
                gaps.insert(0, f"No ad has {self.demographics}, so no skew could be measured.")
        with_any = totals["ads_with_demographics"] + self.ads_in_doubt
        lacking = totals["ads"] - with_any if with_any else 0
        tallies = (
            (lacking, "ad", "with no demographics: counted, and left out of the shares."),
            *(
                (
                    number,
                    "ad",
                    f"with {AUDIENCE_DOUBTS[doubt]}: in no mean, comparison or delivery finding (ads.audience_doubt).",
                )
                for doubt, number in sorted((totals["audience_doubts"] or {}).items())
            ),
            (totals["suspect_texts"], "ad", "whose later text seems to be a removal notice: the earlier text is kept."),
            (totals["held_back"], "doubtful ad", "held back as unclear: `adaudit review` goes through them."),
            (
                totals["doubtful"],
                "doubtful label",
                "counted in the classes and in leads, and in no comparison or confirmed finding.",
            ),
            (
                totals["disputed"],
                "text",
                "in dispute between reviewers: `adaudit review --disputes` goes through them.",
            ),
            (totals["ads_without_advertiser"], "ad", "with no known advertiser."),
            (totals["rejected"], "record", "set aside as unreadable: see the table rejected_records."),
            (totals["mostly_rejected"], "stored file", "with more than half of the records set aside."),
            (totals["refused"], "file", "refused, and missing from the study: see the table refused_files."),
            (totals["skipped"], "data file", "skipped as being in no known shape: see the table refused_files."),
            (totals["offered_again"], "file", "not read, though one of the same name was imported later."),
            (totals["own_output"], "file", "left out as adaudit's own output."),
            (totals["withdrawn"], "file", "withdrawn, and left out."),
            (totals["superseded"], "synthetic file", "from the demo left out, since the study has real data."),
        )
        return gaps + [f"{counted(number, noun)} {rest}" for number, noun, rest in tallies if number]


def overview_of(database: duckdb.DuckDBPyConnection) -> Overview:
    classes = sorted(
        fetch_dicts(database, "FROM class_skew ORDER BY platform"), key=lambda row: LABELS.index(row["label"])
    )
    agreement = [pair.sentence for pair in reviewer_agreement(fetch_dicts(database, _CHECKED))]
    totals, failed = fetch_dicts(database, _TOTALS)[0], fetch_dicts(database, _FAILED)
    return Overview(totals, classes, failed, agreement, read_extent(database))


def mostly_rejected_files(database: duckdb.DuckDBPyConnection) -> list[str]:
    """A sentence on each of the worst. The gaps name no file, since they are shared and a name may tell a search."""
    query = f"{_MOSTLY_REJECTED} ORDER BY rejected DESC, source_sha256 LIMIT {_FILES_NAMED}"
    return [
        f"{row['file_names'][0]} is mostly unread: {row['rejected']:,} of its {counted(row['records'], 'record')} "
        "cannot be read, so the study may lack ads that it holds."
        for row in fetch_dicts(database, query)
    ]


def interval_text(row: Row) -> str:
    if row["female_share_low"] is None:
        return "too few advertisers" if row["ads_with_demographics"] else "no demographics"
    return f"{row['female_share_low']:.1%} to {row['female_share_high']:.1%}"
