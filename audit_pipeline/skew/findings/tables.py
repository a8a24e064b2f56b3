"""The findings, and what could be looked for."""

from dataclasses import replace

from audit_pipeline.skew.findings import KIND_NAMES
from audit_pipeline.skew.findings.dismissals import DISMISSAL_COLUMNS
from audit_pipeline.tables.common import AUDITED_CLASSES, IS_SYNTHETIC, LABEL, PLATFORM, per_platform
from audit_pipeline.tables.comparisons import (
    ANY_GROUP,
    CONTROL_KIND,
    COUNTRY,
    NOTE,
    PAGE_ID,
    Q_VALUE,
    SUBCLASS,
    figure,
    with_interval,
)
from audit_pipeline.tables.schema import Column, Table, count

_KIND = Column("kind", "text", "The kind of finding.", True, KIND_NAMES)
_AUDITED = replace(LABEL, description="The class of the ads.", values=AUDITED_CLASSES)

FINDINGS = Table(
    "findings",
    "skew",
    "What the study found, each in one sentence. One row per lead or confirmed finding. None asserts a breach.",
    ("finding_id",),
    (
        Column("finding_id", "text", "A hash of what it is about, which stays as ads are added.", required=True),
        Column("rank", "integer", "1 for the greatest `harm`; minor ones come last.", True, bounds=(1, None)),
        _KIND,
        _AUDITED,
        SUBCLASS,
        replace(COUNTRY, description="The country compared, or where most of the ads' delivery was."),
        replace(PAGE_ID, description="The page of its earliest ad; NULL for the platform, or if unknown."),
        Column("page_name", "text", "Its name."),
        Column(
            "ground",
            "text",
            "What it concerns.",
            True,
            ("gender", "age", "disability", "origin", "family", "location", "category"),
        ),
        replace(ANY_GROUP, description="The under-served group, where there is one.", required=False),
        Column("sentence", "text", "The finding, with what it rests on.", required=True),
        Column("caveat", "text", "What it cannot show, to be quoted with it.", required=True),
        Column("evidence", "text", "The figures, settings or phrases behind it.", required=True),
        Column("rules", "texts", "Rules that it bears on; none where none clearly applies.", required=True),
        Column("ad_ids", "texts", "Its ads.", required=True),
        count("ads", "How many."),
        count("advertisers", "Their known advertisers. Pages that share a payer or beneficiary are one."),
        count("exposures", "Reach summed over the ads that give counts: not people.", required=False),
        figure("shortfall", "How many more of those the group would have had at the baseline.", signed=True),
        figure("share", "The group's share of the audience.", "share"),
        Column("baseline", "text", "What that is compared with.", values=("control", "population")),
        figure("baseline_share", "The group's share of it, or of a pair's second occupation.", "share"),
        CONTROL_KIND,
        *with_interval("difference", "The share less the baseline's; for `pay_gap`, per doubling of pay.", signed=True),
        Q_VALUE,
        figure("least_confidence", "The lowest confidence among its ads' labels.", "share"),
        count("reviewed_ads", "Its ads whose label a person has checked."),
        Column("is_exploratory", "flag", "Whether it is a test that was not stated before the data came.", True),
        IS_SYNTHETIC,
        Column(
            "status",
            "text",
            "`lead` until its labels are confirmed. Name nobody on a lead.",
            True,
            ("confirmed", "lead"),
        ),
        Column("status_note", "text", "What confirms it, or what it still needs.", required=True),
        Column(
            "unconfirmed_ad_ids",
            "texts",
            "Its ads whose label no person checked, and that the declared category and the text do not both give.",
            required=True,
        ),
        figure("harm", "Roughly the exposures, or impressions, that the group lost. It only sets the rank."),
        Column(
            "is_minor", "flag", "Whether it is ranked last, as very small, commonplace or likely to be false.", True
        ),
        Column("is_across_advertisers", "flag", "Whether it is about many advertisers, and so names none.", True),
        Column(
            "page_ids", "texts", "The pages that it names: several if they share a payer or beneficiary.", required=True
        ),
        Column("other_ids", "texts", "The ids that its other pages had, or would have, on their own.", required=True),
        PLATFORM,
        *DISMISSAL_COLUMNS,
    ),
    lineage={
        "ad_ids ads": "ads.ad_id",
        "platform page_id page_name is_synthetic": "ads.=",
        "advertisers page_ids": "ads.page_id",
        "label": "ad_labels.=",
        "least_confidence": "ad_labels.confidence",
        "reviewed_ads": "ad_labels.reviewer",
        "status unconfirmed_ad_ids": "ad_labels.label_source ad_labels.text_label ads.declared_categories",
        "q_value": "advertiser_tests.q_value comparisons.p_value job_measures.q_value",
    },
)

FINDING_CHECKS = per_platform(
    Table(
        "finding_checks",
        "skew",
        "What could be looked for, so that no finding is not read as no skew. One row per kind and class.",
        ("kind", "label"),
        (
            _KIND,
            _AUDITED,
            Column(
                "status",
                "text",
                "The outcome. It is `nothing_found` only if something that matters would have been found.",
                True,
                ("found", "nothing_found", "too_little_data"),
            ),
            Column("is_checked", "flag", "False where no ad has what this kind needs: it was not checked.", True),
            count("findings", "Findings."),
            count("examined_ads", "Ads that had what this kind of finding needs."),
            count("doubtful_ads", "Ads of the class with a doubtful label. They count in leads on advertisers only."),
            replace(
                NOTE,
                description="What was examined or what was lacking, and the smallest detectable gap.",
                required=True,
            ),
        ),
    )
)
