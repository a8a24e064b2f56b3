-- For each class and for its control, each advertiser's ads and its sum of shares in each region.
-- Ads are matched by the 64-bit hash of their id, since millions of ids as text do not fit in a join's memory.
CREATE TEMP VIEW in_main_country AS
    FROM ad_audiences WHERE is_main_country AND NOT is_doubtful AND (is_audited(label) OR label = 'other');

CREATE TEMP TABLE placed AS
    SELECT
        hash(ad_id) AS ad, market, platform, country, advertiser, label, first_quarter, last_quarter,
        is_doubtful, targeting, is_from_control_query
    FROM sizeable('in_main_country')
    WHERE hash(ad_id) IN (SELECT DISTINCT hash(ad_id) FROM ad_regions);

CREATE TEMP TABLE compared AS  -- A cohort is one advertiser's ads of one class and period.
    SELECT *, hash(concat_ws('/', market, label, control_kind, first_quarter, last_quarter, advertiser)) AS cohort
    FROM with_control('placed')
    WHERE (label <> 'other' OR control_kind IS NOT NULL)
        AND market IN (SELECT market FROM placed WHERE label <> 'other');

CREATE TEMP TABLE cohorts AS
    SELECT
        cohort, market, platform, country, label, control_kind, advertiser, first_quarter, last_quarter,
        count(*) AS ads
    FROM compared
    GROUP BY ALL;

CREATE TEMP TABLE cohort_regions AS
    SELECT cohort, region, share_sum(share) AS share FROM ad_regions JOIN compared ON ad = hash(ad_id) GROUP BY ALL;

CREATE TEMP VIEW classes AS SELECT *, 'all' AS ad_set FROM cohorts WHERE label <> 'other';

WITH sides AS (
    FROM classes UNION ALL BY NAME FROM control_beside('classes', 'cohorts')
),

named AS (
    SELECT market, region, region AS name
    FROM cohort_regions JOIN cohorts USING (cohort)
    WHERE region IS NOT NULL
    GROUP BY market, region
    QUALIFY row_number() OVER (PARTITION BY market ORDER BY sum(share) DESC, region) <= getvariable('regions_named')
),

sums AS (
    SELECT platform, country, label, control_kind, advertiser, name AS region, 0 AS ads, share
    FROM sides JOIN cohort_regions USING (cohort) LEFT JOIN named USING (market, region)
    UNION ALL  -- An ad is in many regions, so ads are counted once, beside the unnamed ones.
    SELECT platform, country, label, control_kind, advertiser, NULL, ads, 0 FROM sides
)

SELECT * EXCLUDE (ads, share), sum(ads)::BIGINT AS ads, sum(share)::DOUBLE AS share FROM sums GROUP BY ALL
