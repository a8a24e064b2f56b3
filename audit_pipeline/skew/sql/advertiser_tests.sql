-- The sums of each advertiser's ads with that `targeting` in each audited class, and of each one in that class's control.
CREATE TEMP MACRO logit(share) AS ln((share + getvariable('leak')) / (1 - share + getvariable('leak')));

WITH chosen AS NOT MATERIALIZED (
    -- Doubtful labels count: they can only make a lead, which a person reads next.
    FROM sizeable('ad_audiences') WHERE page_id IS NOT NULL
), cohorts AS MATERIALIZED (
    SELECT
        platform, country, market, label, advertiser AS page_id, first_quarter, last_quarter, 'open' AS ad_set,
        count(*) AS ads,
        sum(reach) AS exposures,
        sum(coalesce(reach, impressions_lower, 0)) AS size,
        share_sum(COLUMNS('^(?:female|age_45_plus)_share')),
        sum((reach * COLUMNS('^(?:female|age_45_plus)_share'))::DECIMAL(18, 7)) AS 'reached_\0'
    -- A few people across a border must not stand for an ad that was even where it mostly ran.
    FROM (FROM chosen WHERE is_audited(label) AND is_main_country AND targeting = getvariable('targeting'))
    JOIN (SELECT ad_id, impressions_lower FROM ads) USING (ad_id)
    GROUP BY ALL
    UNION ALL BY NAME
    SELECT
        platform, country, market, label, advertiser, first_quarter, last_quarter, control_kind,
        count(*) AS ads,
        share_sum(COLUMNS('^(?:female|age_45_plus)_share')),
        share_sum(logit(COLUMNS('^(?:female|age_45_plus)_share'))) AS 'logit_\0',
        share_sum(logit(COLUMNS('^(?:female|age_45_plus)_share')) ** 2) AS 'squared_logit_\0'
    FROM chosen
    WHERE control_kind IS NOT NULL AND targeting IN ('open', getvariable('targeting'))
    GROUP BY ALL
),
classes AS (FROM cohorts WHERE control_kind IS NULL),
control AS (SELECT * EXCLUDE (ad_set) FROM cohorts)
SELECT
    platform, label, country, page_id, advertiser, control_kind,
    sum(COLUMNS('^(ads|exposures|size)$'))::BIGINT,
    sum(if(ran_beside_control, ads, 0))::BIGINT AS ads_beside_control,
    sum(COLUMNS('_share$'))::DOUBLE
FROM (
    FROM with_control_period('cohorts') WHERE control_kind IS NULL
    UNION ALL BY NAME
    FROM control_beside('classes', 'control')
)
GROUP BY ALL
ORDER BY ALL;
