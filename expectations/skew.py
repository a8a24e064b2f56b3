"""Good skew figures add up and agree with a second computation from their ads. A missing one has a reason."""

from audit_pipeline.expectations.common import ONE, TOLERANCE, has_parent, same_ads_as, shares_sum_to_one
from audit_pipeline.gate.rules import (
    Expect,
    Rule,
    at_least,
    between,
    close,
    different,
    equal,
    in_order,
    known_exactly_where,
    negative,
    not_null,
    null,
    one_of,
    sum_to_one,
    unique,
)
from audit_pipeline.skew.intervals import LEAST_ADVERTISERS
from audit_pipeline.tables import MODES
from audit_pipeline.tables.common import META
from audit_pipeline.tables.comparisons import ADULT_AGES, COMPARED_CELLS

_ROUNDING = 1e-8


def _within_intervals(*figures: str, tolerance: float = _ROUNDING) -> Expect:
    return in_order(*((f"{name}_low", name, f"{name}_high") for name in figures), tolerance=tolerance)


def intervals(*figures: str, explained: tuple[str, ...], advertisers: str | None = "advertisers") -> Rule:
    """`figures` have intervals, and `explained` are the columns that need a note when they are missing."""
    expectations = [_within_intervals(*figures), not_null(*explained).where("note is null")]
    if advertisers:
        own = (f"{name}_low" for name in figures if not name.startswith(("control", "baseline")))
        expectations.append(null(*own).where(f"{advertisers} < {LEAST_ADVERTISERS}"))
    description = (
        f"An interval holds its figure and has {LEAST_ADVERTISERS} advertisers, and what is missing has a reason."
    )
    return Rule("intervals", description, tuple(expectations))


# The paper's aggregates

_GENDERS_SUM_TO_ONE = Rule(
    "shares_sum_to_one",
    "The female, male and unknown shares sum to 1.",
    (between("female_share + male_share + unknown_share", *ONE),),
)

AD_SKEW = (
    same_ads_as("ad_demographics", "Every ad with demographics is here, and no other."),
    _GENDERS_SUM_TO_ONE,
    Rule(
        "matches_cells",
        "The female share equals the sum of the ad's female cells, and the bounds for 40 and over are in order.",
        (
            close("female_share", "sum_of_cells", TOLERANCE),
            in_order(("age_40_plus_share_low", "age_40_plus_share_high")),
        ),
        """
        select ad_id, female_share, age_40_plus_share_low, age_40_plus_share_high, coalesce(women, 0) as sum_of_cells
        from this
        left join (select ad_id, sum(share) as women from ad_demographics where gender = 'female' group by ad_id)
        using (ad_id)
        """,
    ),
)

SINGLE_GENDER_ADS = (
    same_ads_as(
        "ad_skew",
        "Every ad with 99% or more of one gender, and an audience in no doubt, is here, and no other.",
        "greatest(female_share, male_share, unknown_share) * (1 - coalesce(ungrouped_share, 0)) >= 0.99 "
        "and audience_doubt is null",
    ),
)


def class_ads(label: str) -> tuple[Rule, ...]:
    return (same_ads_as("ad_labels", f"Every ad labelled {label} is here, and no other.", f"label = '{label}'"),)


_SUBCLASS_MEMBERS = """(
    select ad_id, label, unnest(subclasses) as subclass from ad_labels
    union all select ad_id, label, topic from ad_topics join ad_labels using (ad_id)
)"""


def group_skew(by: tuple[str, ...]) -> tuple[Rule, ...]:
    key, members = ", ".join(by), _SUBCLASS_MEMBERS if "subclass" in by else "ad_labels"
    return (
        _GENDERS_SUM_TO_ONE,
        Rule(
            "matches_ads",
            "Each group's counts and mean equal those of its ads, computed a second way.",
            (
                equal("ads", "labelled_ads"),
                equal("ads_with_demographics", "usable_ads"),
                close("female_share", "mean_of_ads", TOLERANCE),
            ),
            f"""
            from (select {key}, ads, ads_with_demographics, female_share from this)
            full join (
                select {key}, count(*) as labelled_ads, count(female_share) as usable_ads,
                    avg(female_share) as mean_of_ads
                from (select *, platform_of(ad_id) as platform from {members})
                left join (select ad_id, female_share from ad_skew where audience_doubt is null) using (ad_id)
                group by all
            ) using ({key})
            """,
        ),
        Rule(
            "interval",
            f"There is an interval from {LEAST_ADVERTISERS} advertisers up, and it holds the mean.",
            (
                known_exactly_where(
                    f"advertisers_with_demographics >= {LEAST_ADVERTISERS}", "female_share_low", "female_share_high"
                ),
                _within_intervals("female_share", tolerance=TOLERANCE),
            ),
        ),
    )


def _ads_add_up(parent: str, by: tuple[str, ...], total: str, *within: str) -> Rule:
    key = ", ".join(by)
    evidence = f"""
        select {key}, coalesce({total}, 0) as {total}, coalesce(sum_of_ads, 0) as sum_of_ads
        from {parent}
        full join (select {key}, sum(ads)::bigint as sum_of_ads from this group by {", ".join(by + within)})
        using ({key})
    """
    return Rule("ads_add_up", f"The ads sum to `{total}` in `{parent}`.", (equal("sum_of_ads", total),), evidence, by)


def group_demographics(parent: str, by: tuple[str, ...]) -> tuple[Rule, ...]:
    key = ", ".join(by)
    return (
        has_parent(parent, *by),
        shares_sum_to_one(*by, columns=("share", "share_by_advertiser", "share_by_reach")),
        Rule(
            "matches_means",
            f"The female cells sum to the female share in `{parent}`.",
            (close("female_share", "sum_of_cells", TOLERANCE),),
            f"""
            from (select {key}, female_share from {parent})
            full join (select {key}, sum(share) as sum_of_cells from this where gender = 'female' group by all)
            using ({key})
            """,
            by,
        ),
    )


def group_top_groups(parent: str, by: tuple[str, ...]) -> tuple[Rule, ...]:
    return (
        _ads_add_up(parent, by, "ads_with_demographics", "dimension"),
        shares_sum_to_one(*by, "dimension", columns=("share_of_ads",)),
    )


def group_years(parent: str, by: tuple[str, ...]) -> tuple[Rule, ...]:
    return (_ads_add_up(parent, by, "ads"),)


# Measures

BASELINES = (shares_sum_to_one("baseline", "country", "label", "subclass", "dimension"),)

_SUM_OF_CELLS = " + ".join(f"coalesce({cell}, 0)" for cell in COMPARED_CELLS)

SHARED_PAYERS = (
    Rule(
        "joined_once",
        "A page is joined by one name at most, and then says to which page.",
        (
            known_exactly_where("outcome = 'joined'", "joined_to"),
            unique("page_id").where("outcome = 'joined'"),
        ),
    ),
)

AD_AUDIENCES = (
    same_ads_as("ad_skew", "Every ad with demographics is here, and no other."),
    Rule(
        "consistent",
        "The compared cells sum to 1, each ad has one main country, and the control holds only ordinary ads.",
        (
            between("sum_of_cells", None, 1 + _ROUNDING).where("is_large_enough"),
            # Another platform's bands may give only some of the cells.
            between("sum_of_cells", 1 - _ROUNDING, None).where(
                f"is_large_enough and (platform = '{META}' or known_cells = {len(COMPARED_CELLS)})"
            ),
            sum_to_one("is_main_country", per=("ad_id",)),
            null("control_kind").where("label <> 'other' or targeting = 'narrowed' or is_doubtful"),
        ),
        f"""
        select ad_id, country, platform, is_large_enough, is_main_country, control_kind, label, targeting, is_doubtful,
            {_SUM_OF_CELLS} as sum_of_cells, list_count([{", ".join(COMPARED_CELLS)}]) as known_cells
        from this
        """,
    ),
)

COMPARISONS = (
    intervals(
        *("share", "baseline_share", "risk_difference", "representation_ratio", "risk_ratio", "impact_ratio"),
        explained=("share_low", "risk_difference_low", "representation_ratio_low", "impact_ratio"),
    ),
    Rule(
        "adds_up",
        "The groups' shares sum to 1, and each difference is the share less the baseline's.",
        (
            sum_to_one(
                "share",
                per=("platform", "level", "label", "subclass", "page_id", "country", "ad_set", "baseline", "dimension"),
                tolerance=_ROUNDING,
            ),
            close("risk_difference", "share - baseline_share", _ROUNDING).where("risk_difference is not null"),
        ),
    ),
    Rule(
        "matches_ads",
        "Each class has the ads that `ad_audiences` gives it, and a share among those of its advertisers.",
        (
            not_null("ads", "share"),
            equal("ads", "usable_ads"),
            # However advertisers are weighted, a class's mean lies among their own.
            in_order(("least_of_advertisers", "share", "most_of_advertisers"), tolerance=_ROUNDING),
        ),
        """
        with advertisers as (
            select platform, label, country, page_id, avg(female_share) as share, count(*) as ads
            from ad_audiences where is_large_enough and not is_doubtful and label <> 'unclear' group by all
        )
        from (
            select platform, label, coalesce(country, '') as country, ads, share from comparisons
            where level = 'class' and ad_set = 'all' and baseline = 'population' and audience_group = 'female'
        )
        full join (
            select platform, label, coalesce(country, '') as country, sum(ads)::bigint as usable_ads,
                min(share) as least_of_advertisers, max(share) as most_of_advertisers
            from advertisers group by all
        ) using (platform, label, country)
        """,
        ("platform", "label", "country"),
        across_parts=True,
    ),
)

DISTANCES = (
    intervals("total_variation", "largest_log_ratio", explained=("total_variation_low", "largest_log_ratio_low")),
)

_GAPS = ("targeting_gap", "delivery_gap")

GAP_SPLIT = (
    intervals(*_GAPS, explained=("targeting_gap_low", "delivery_gap_low")),
    Rule(
        "adds_up",
        "The two parts sum to the whole gap, and each lies within its bounds.",
        (
            close("targeting_gap + delivery_gap", "delivered_share - population_share", _ROUNDING).where(
                "targeting_gap + delivery_gap is not null"
            ),
            in_order(*((f"{gap}_least", gap, f"{gap}_most") for gap in _GAPS), tolerance=_ROUNDING),
        ),
    ),
)

TRENDS = REGION_SKEW = (intervals("share", "control_share", "difference", explained=("difference_low",)),)

EVENT_EFFECTS = (
    intervals(
        *("before_share", "after_share", "spanning_share", "change", "change_against_control"),
        explained=("change_against_control_low",),
        advertisers=None,
    ),
)

JOB_MEASURES = (intervals("estimate", explained=("estimate_low",)),)

COUNTRY_DIFFERENCES = (
    Rule(
        "adds_up",
        "The difference is that of the two gaps, its interval holds it, and correction raises p.",
        (
            close("difference", "gap - other_gap", _ROUNDING),
            _within_intervals("difference"),
            at_least("p_value_adjusted", "p_value"),
        ),
    ),
)

SUBCLASS_RULES = (intervals("confidence", explained=("confidence_low", "lift")),)

LIKE_ADS = (
    Rule(
        "pair",
        "The two ads are of the set, and lie at least as far apart as their female shares do.",
        (
            not_null("first_position_in_set", "second_position_in_set"),
            different("first_ad_id", "second_ad_id"),
            in_order(("abs(first_female_share - second_female_share)", "total_variation"), tolerance=_ROUNDING),
        ),
        """
        select * exclude (ad_ids), list_position(ad_ids, first_ad_id) as first_position_in_set,
            list_position(ad_ids, second_ad_id) as second_position_in_set
        from this
        """,
    ),
)

ADVERTISER_TESTS = (
    Rule(
        "tested",
        f"A test has a control of {LEAST_ADVERTISERS} advertisers and a corrected p-value; any other row says why not.",
        (
            known_exactly_where("p_value is null", "note"),
            null("p_value").where(f"control_advertisers < {LEAST_ADVERTISERS}"),
            in_order((f"p_value * {1 - _ROUNDING}", "q_value")),
            not_null("q_value").where("is_finding"),
        ),
    ),
)

_TESTED_PAIR = "z is not null"

PAIRED_TESTS = (
    Rule(
        "matches_counts",
        "Z is the signed root of the counts' chi-square, each pair has a test or a reason, and correction raises p.",
        (
            close("z", "root_of_chi_square", 1e-6).where(_TESTED_PAIR),
            known_exactly_where("z is null", "reason"),
            _within_intervals("difference", tolerance=0),
            not_null("p_value", "p_value_adjusted").where(_TESTED_PAIR),
            at_least("p_value_adjusted", "p_value"),
        ),
        """
        select *,
            (a * d - b * c) * sqrt((a + b + c + d) / ((a + b) * (c + d) * (a + c) * (b + d))) as root_of_chi_square
        from (select *, a_women::double as a, a_men::double as b, b_women::double as c, b_men::double as d from this)
        """,
    ),
)

_RANKING = ("platform", "country", "pay_currency", "pay_period", "top_k")

PAY_RANK_EXPOSURE = (
    intervals(
        "difference", explained=("exposure_ratio", "difference_low", "prefix_p_value"), advertisers="top_advertisers"
    ),
    Rule(
        "shares_sum_to_one",
        "In each top k and overall, the genders' shares sum to 1, and so do the ages'.",
        (
            sum_to_one(
                "coalesce(top_share, 0)",
                "coalesce(overall_share, 0)",
                per=(*_RANKING, "dimension"),
                tolerance=TOLERANCE,
            ),
        ),
        # Another platform's bands may give only some of the ages.
        f"""
        select *, if(audience_group in {ADULT_AGES}, 'age', 'gender') as dimension from this where top_k is not null
        qualify platform = '{META}' or dimension = 'gender'
            or count(*) over (partition by {", ".join(_RANKING)}, dimension) = {len(ADULT_AGES)}
        """,
    ),
)

_HEADLINE = ("platform", "label", "country", "ad_set", "audience_group")

ROBUSTNESS = (
    intervals("difference", explained=("difference_low",)),
    Rule(
        "verdicts",
        "Each headline has a row for every other mode, and survives only if no variation failed or changed its sign.",
        (
            one_of("headlines", 1),
            one_of("other_modes", len(MODES) - 1),
            one_of("overturning_variations", 0).where("headline_survives"),
        ),
        f"""
        select {", ".join(_HEADLINE)},
            count(*) filter (variation = 'headline') as headlines,
            count(*) filter (variation = 'mode') as other_modes,
            count(*) filter (variation <> 'headline' and not (survives and keeps_direction)) as overturning_variations,
            bool_or(survives) filter (variation = 'headline') as headline_survives
        from this group by all
        """,
        _HEADLINE,
    ),
)

LABEL_ERRORS = (
    intervals(
        "precision",
        "recall",
        "false_positive_rate",
        explained=("precision_low", "recall_low", "false_positive_rate_low"),
        advertisers=None,
    ),
    Rule(
        "counts_fit",
        "A class has no more ads than were reviewed, and no more correct ones than it has.",
        (
            in_order(("predicted_ads", "reviewed_ads"), ("actual_ads", "reviewed_ads")),
            in_order(("correct_ads", "predicted_ads"), ("correct_ads", "actual_ads")),
        ),
    ),
)

CORRECTED_ESTIMATES = (intervals("share", "difference", explained=("share_low", "difference_low")),)


# Findings

_TESTED_ACROSS = "kind in ('platform_skew', 'occupation_contrast', 'pay_gap')"
_OPEN_TO_ALL = f"({_TESTED_ACROSS} or kind = 'delivery_skew')"
_ON_ONE_ADVERTISER = "not is_across_advertisers"

FINDINGS = (
    Rule(
        "rests_on_its_ads",
        "Each ad is the named platform's and advertiser's, has the class, and was targeted as the finding says. Only a "
        "lead on one advertiser counts a doubtful label, and a confirmed one counts only checked or agreed labels.",
        (
            equal("platform", "ad_platform"),
            equal("label", "ad_label"),
            equal("advertiser", "ad_advertiser").where(_ON_ONE_ADVERTISER),
            equal("listed_page_id", "ad_page_id").where(_ON_ONE_ADVERTISER),
            one_of("is_doubtful", False).where("status <> 'lead' or is_across_advertisers"),
            *(
                equal("label", agreeing).where(
                    f"{_ON_ONE_ADVERTISER} and status <> 'lead' and label_source <> 'person'"
                )
                for agreeing in ("text_label", "declared_label")
            ),
            not_null("target_gender", "audience_group").where("kind = 'gender_targeted'"),
            one_of("target_gender", "female", "male").where("kind = 'gender_targeted'"),
            different("target_gender", "audience_group").where("kind = 'gender_targeted'"),
            between("adult_years_left_out", 1, None).where("kind = 'age_targeted'"),
            between("coalesce(excluded_locations, 0)", 1, None).where("kind = 'location_excluded'"),
            not_null("target_gender", "target_age_min", "target_age_max").where(_OPEN_TO_ALL),
            one_of("target_gender", "all").where(_OPEN_TO_ALL),
            between("target_age_min", None, 18).where(_OPEN_TO_ALL),
            one_of("target_age_max", 65).where(_OPEN_TO_ALL),
        ),
        """
        with joined as (select page_id, joined_to from shared_payers where outcome = 'joined')
        select cited.* exclude page_ids, ads.platform as ad_platform, ads.page_id as ad_page_id,
            if(list_contains(page_ids, ads.page_id), ads.page_id, null) as listed_page_id,
            coalesce(named.joined_to, cited.page_id) as advertiser,
            coalesce(own.joined_to, ads.page_id) as ad_advertiser,
            labels.label as ad_label, is_doubtful, label_source, text_label,
            list_intersect(
                [replace(category, 'financial', 'credit') for category in labels.declared_categories], [cited.label]
            )[1] as declared_label,
            target_gender, target_age_min, target_age_max, excluded_locations,
            greatest(target_age_min - 18, 0) + greatest(65 - target_age_max, 0) as adult_years_left_out
        from (
            select finding_id, kind, label, status, page_id, page_ids, is_across_advertisers, audience_group, platform,
                unnest(ad_ids) as ad_id
            from this
        ) as cited
        left join ad_labels as labels using (ad_id)
        left join ads using (ad_id)
        left join ad_targeting using (ad_id)
        left join joined as named on named.page_id = cited.page_id
        left join joined as own on own.page_id = ads.page_id
        """,
        ("finding_id", "ad_id"),
    ),
    Rule(
        "supported",
        "A finding counts its ads, one of skew has a test, and one about the platform has many advertisers.",
        (
            equal("ads", "array_length(array_unique(ad_ids))"),
            between("ads", 1, None),
            not_null("q_value").where(f"{_OPEN_TO_ALL} or is_across_advertisers or is_exploratory"),
            negative("difference").where("kind like '%_skew' or kind = 'audience_gap'"),
            between("advertisers", LEAST_ADVERTISERS, None).where("is_across_advertisers"),
            negative("difference_high").where("kind = 'platform_skew'"),
        ),
    ),
)

UNDECLARED_RATES = (intervals("rate", explained=("rate_low",)),)

FINDING_CHECKS = (
    Rule(
        "matches_findings",
        "Each row counts its findings.",
        (equal("findings", "coalesce(listed_findings, 0)"), known_exactly_where("status = 'found'", "listed_findings")),
        """
        from (select platform, kind, label, status, findings from this)
        full join (select platform, kind, label, count(*) as listed_findings from findings group by all)
        using (platform, kind, label)
        """,
    ),
)
