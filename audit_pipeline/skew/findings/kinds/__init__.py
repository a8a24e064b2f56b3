"""Every kind of finding, in the report's order. Each is a module of its own name, which defines `KIND`."""

from audit_pipeline.skew.findings.kinds import (
    age_limited_delivery,
    age_targeted,
    audience_gap,
    delivery_skew,
    exclusionary_wording,
    gender_targeted,
    location_excluded,
    not_in_category,
    occupation_contrast,
    pay_gap,
    platform_skew,
    single_gender_delivery,
)

KINDS = {
    kind.name: kind
    for kind in (
        platform_skew.KIND,
        occupation_contrast.KIND,
        pay_gap.KIND,
        delivery_skew.KIND,
        audience_gap.KIND,
        single_gender_delivery.KIND,
        age_limited_delivery.KIND,
        gender_targeted.KIND,
        age_targeted.KIND,
        location_excluded.KIND,
        not_in_category.KIND,
        exclusionary_wording.KIND,
    )
}

ACROSS_ADVERTISERS = [name for name, kind in KINDS.items() if kind.is_across_advertisers]
"""The kinds that never name an advertiser. Of one finding, ask its `is_across_advertisers`."""
