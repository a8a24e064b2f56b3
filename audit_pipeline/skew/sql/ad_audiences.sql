WITH delivered AS MATERIALIZED (FROM deliveries('ad_demographics')),

main_countries AS (
    SELECT ad_id, first(country ORDER BY round(whole, 12) DESC, country NULLS LAST) AS main_country
    FROM delivered
    GROUP BY ad_id
),

areas AS (
    SELECT ad_id, bool_and(coalesce(location_type IN getvariable('whole_countries'), false)) AS is_nationwide
    FROM ad_target_locations
    GROUP BY ad_id
),

audiences AS (
    SELECT
        delivered.*,
        ads.platform, page_id, started_at, stopped_at,
        label, subclasses, is_doubtful,
        coalesce(targeting, 'undisclosed') AS targeting,
        CASE is_nationwide WHEN true THEN 'nationwide' WHEN false THEN 'local' ELSE 'undisclosed' END AS area,
        is_large(reach, compared_share) AND audience_doubt IS NULL AS is_large_enough,
        coalesce(is_queried, false) AS is_from_control_query,
        country IS NOT DISTINCT FROM main_country AS is_main_country
    FROM delivered
    JOIN main_countries USING (ad_id)
    JOIN ads USING (ad_id)
    JOIN with_added_subclasses('ad_labels', 'ad_jobs') USING (ad_id)
    LEFT JOIN targeted USING (ad_id)
    LEFT JOIN areas USING (ad_id)
    LEFT JOIN queried USING (ad_id, country)
)

SELECT
    audiences.*,
    CASE
        WHEN label <> 'other' OR is_doubtful OR NOT is_large_enough OR country IS NULL THEN NULL
        WHEN control = 'queried' THEN if(targeting = 'open' AND is_from_control_query, 'query', NULL)
        WHEN control = 'open' THEN if(targeting = 'open', 'convenience', NULL)
        WHEN targeting <> 'narrowed' THEN 'convenience'
    END AS control_kind
FROM audiences
LEFT JOIN shared USING (platform, country)
