-- For each class and for its control, each advertiser's ads and its sum of shares in each region.
CREATE TEMP VIEW with_regions AS
    SELECT ad_id, platform, country, page_id, label, is_doubtful, started_at, stopped_at, targeting, is_large_enough,
        is_from_control_query
    FROM ad_audiences
    WHERE is_main_country AND NOT is_doubtful AND (is_audited(label) OR label = 'other')
        AND ad_id IN (SELECT ad_id FROM ad_regions);

CREATE TEMP TABLE placed AS FROM sizeable('with_regions');

-- A cohort is one advertiser's ads of one class and period. Its ads are counted in a row of their own, with no share.
CREATE TEMP TABLE cohorts AS
    WITH compared AS (
        FROM with_control('placed')
        WHERE (label <> 'other' OR control_kind IS NOT NULL)
            AND market IN (SELECT market FROM placed WHERE label <> 'other')
    )
    SELECT
        market, platform, country, label, control_kind, advertiser, first_quarter, last_quarter, region,
        sum(ads) AS ads,
        share_sum(share) AS share
    FROM (
        SELECT *, 0 AS ads FROM compared JOIN ad_regions USING (ad_id)
        UNION ALL BY NAME
        SELECT *, 1 AS ads, 0 AS share FROM compared
    )
    GROUP BY ALL;

CREATE TEMP VIEW classes AS SELECT *, 'all' AS ad_set FROM cohorts WHERE label <> 'other';

WITH named AS (
    SELECT market, region, region AS name
    FROM cohorts
    WHERE region IS NOT NULL
    GROUP BY market, region
    QUALIFY row_number() OVER (PARTITION BY market ORDER BY sum(share) DESC, region) <= getvariable('regions_named')
)

SELECT
    platform, country, label, control_kind, advertiser,
    name AS region,
    sum(ads)::BIGINT AS ads,
    sum(share)::DOUBLE AS share
FROM (FROM classes UNION ALL BY NAME FROM control_beside('classes', 'cohorts'))
LEFT JOIN named USING (market, region)
GROUP BY ALL
