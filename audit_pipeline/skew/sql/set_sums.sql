-- Each advertiser's sums in each set of ads, and, at the level `control`, in the control of each class.
-- It covers the `countries`, among which '' stands for none.
-- A cell's column starts with its gender. `reached_*` sums the people of the ads that give counts.
WITH cohorts AS MATERIALIZED (
    SELECT
        platform, country, market, label, subclasses, page_id, advertiser, targeting, area, control_kind,
        first_quarter, last_quarter,
        count(*) AS ads,
        sum(reach) AS exposures,
        share_sum(COLUMNS('^(fe)?male_|^age_45_plus_share|^unknown_share')),
        sum((reach * COLUMNS('^(?:(?:fe)?male_|age_45_plus_).*'))::DECIMAL(18, 7)) AS 'reached_\0'
    FROM sizeable('audiences')
    WHERE NOT is_doubtful AND label <> 'unclear' AND list_contains(getvariable('countries'), coalesce(country, ''))
    GROUP BY ALL
),
dated AS (FROM with_control_period('cohorts')),
classes AS (FROM with_ad_sets('cohorts') WHERE label <> 'other' OR len(subclasses) > 0),
members AS (
    SELECT * EXCLUDE (control_kind) FROM with_levels('dated')
    UNION ALL BY NAME
    SELECT 'control' AS level, * EXCLUDE (page_id) FROM control_beside('classes', 'cohorts')
)
SELECT
    platform, level, label, subclass, page_id, country, ad_set, advertiser, control_kind,
    sum(ads)::BIGINT AS ads,
    sum(if(area = 'local', ads, 0))::BIGINT AS local_ads,
    sum(if(ran_beside_control, ads, 0))::BIGINT AS ads_beside_control,
    sum(exposures)::BIGINT AS exposures,
    sum(COLUMNS('^(fe)?male_|^age_45_plus_share|^unknown_share|^reached_'))::DOUBLE
FROM members
GROUP BY ALL
ORDER BY platform, level, label, subclass, page_id, country, ad_set, advertiser;
