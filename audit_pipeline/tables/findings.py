"""The tests behind findings on one advertiser's delivery."""

from dataclasses import replace

from audit_pipeline.tables.common import AUDITED_CLASSES, LABEL, per_platform
from audit_pipeline.tables.comparisons import (
    CONTROL_KIND,
    COUNTRY,
    HEADLINE_GROUP,
    NOTE,
    PAGE_ID,
    figure,
)
from audit_pipeline.tables.schema import Column, Table, count

_AUDITED = replace(LABEL, description="The class of the ads.", values=AUDITED_CLASSES)
_Q_VALUE = figure(
    "q_value", "The least false discovery rate at which it stands, over its platform's tests of its kind.", "share"
)

ADVERTISER_TESTS = per_platform(
    Table(
        "advertiser_tests",
        "skew",
        "Each advertiser's openly targeted ads against the spread of control advertisers. "
        "One row per class, country, page and group.",
        ("label", "country", "page_id", "audience_group"),
        (
            _AUDITED,
            COUNTRY,
            replace(PAGE_ID, required=True),
            HEADLINE_GROUP,
            count("ads", "Its openly targeted ads that ran mainly in this country."),
            count("exposures", "Their reach, summed.", required=False),
            Column("share", "share", "The group's mean share of their audiences.", required=True),
            figure("share_by_reach", "Its share of those exposures.", "share"),
            count("peers", "The class's other advertisers in this country, with openly targeted ads."),
            figure("peer_share", "The group's mean share for them.", "share"),
            figure("control_share", "Its mean share in the control.", "share"),
            figure("control_least", "The lowest share that a control advertiser had.", "share"),
            figure("control_most", "The highest.", "share"),
            CONTROL_KIND,
            count("control_advertisers", "Known pages in the control."),
            figure("p_value", "The chance of an ordinary advertiser lying as far out, on either side.", "share"),
            _Q_VALUE,
            figure("detectable_below", "A lone advertiser would be found under this share; NULL if never.", "share"),
            figure("detectable_above", "Or over this one; NULL if never.", "share"),
            Column("is_finding", "flag", "Whether it is a `delivery_skew` finding.", required=True),
            NOTE,
        ),
    )
)
