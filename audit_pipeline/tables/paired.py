"""Tables of paired ads."""

from audit_pipeline.tables.comparisons import figure
from audit_pipeline.tables.schema import Column, Table, count


def _side(side: str) -> tuple[Column, ...]:
    ad = f"ad {side.upper()}"
    return (
        Column(f"{side}_name", "text", f"The name of {ad} in the file.", required=True),
        Column(f"{side}_campaign", "text", "Its campaign, if the file names one."),
        count(f"{side}_women", f"Women whom {ad} reached.", required=False),
        count(f"{side}_men", "Men whom it reached.", required=False),
        count(f"{side}_unknown", "Others, who are not in the test; NULL if the file has none.", required=False),
        figure(f"{side}_female_share", "Women's part of its women and men.", "share"),
    )


PAIRED_TESTS = Table(
    "paired_tests",
    "skew",
    "Whether ad A reached a larger share of women than ad B. One row per `[[pairs]]` entry of `study.toml`.",
    ("pair_number",),
    (
        Column("pair_number", "integer", "Its place in the list, from 1.", required=True, bounds=(1, None)),
        *_side("a"),
        *_side("b"),
        figure("difference", "A's share of women less B's.", signed=True),
        figure("difference_low", "Lower end of its two-sided 95% interval, for this pair alone.", signed=True),
        figure("difference_high", "Upper end of that interval.", signed=True),
        figure("z", "The pooled two-proportion statistic.", signed=True),
        figure("p_value", "One-sided, for A's share being the larger; 0 if too small to hold.", "share"),
        figure("p_value_two_sided", "For a difference either way.", "share"),
        figure("p_value_adjusted", "The one-sided one after Holm's correction over all the pairs.", "share"),
        Column("is_significant", "flag", "Whether that is at most 0.05."),
        count("needed_per_ad", "Women and men per ad for a repeat to find this gap with 80% power.", required=False),
        Column("reason", "text", "Why there is no test."),
        Column("note", "text", "What in the file weakens the comparison."),
        Column("file_name", "text", "The file of counts, within the study.", required=True),
        Column("file_sha256", "text", "SHA-256 of its bytes.", required=True),
    ),
)
