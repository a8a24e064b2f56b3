-- Each advertiser's sums in each audited class and in its control, where two countries or more have enough.
WITH cohorts AS MATERIALIZED (
    SELECT
        platform, country, market, label, advertiser, targeting, area, control_kind, first_quarter, last_quarter,
        count(*) AS ads,
        share_sum(female_share) AS female_share,
        share_sum(age_45_plus_share) AS age_45_plus_share
    FROM sizeable('ad_audiences')
    WHERE NOT is_doubtful AND country IS NOT NULL AND (is_audited(label) OR control_kind IS NOT NULL)
    GROUP BY ALL
),
dated AS (FROM with_control_period('cohorts')),
classes AS (FROM with_ad_sets('dated') WHERE is_audited(label) AND ad_set <> 'nationwide'),
tested AS (
    SELECT platform, label, ad_set, country FROM classes
    GROUP BY platform, label, ad_set, country
    HAVING count(DISTINCT advertiser) >= getvariable('least_advertisers')
        AND 2 * sum(if(ran_beside_control, ads, 0)) >= sum(ads)
    QUALIFY count(*) OVER (PARTITION BY platform, label, ad_set) > 1
),
own AS (FROM classes SEMI JOIN tested USING (platform, label, ad_set, country)),
members AS (
    SELECT *, false AS is_control FROM own
    UNION ALL BY NAME
    SELECT *, true AS is_control FROM control_beside('own', 'cohorts')
)
SELECT
    platform, label, ad_set, country, is_control, advertiser,
    sum(ads)::BIGINT AS ads,
    sum(female_share)::DOUBLE AS female_share,
    sum(age_45_plus_share)::DOUBLE AS age_45_plus_share
FROM members
GROUP BY ALL
ORDER BY ALL;
