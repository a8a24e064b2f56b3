-- The audiences that have a like: one of the same advertiser, class, country, text and targeting.
WITH compared AS (
    SELECT ad_audiences.*, text_sha256, target_gender, target_age_min, target_age_max
    FROM ad_audiences
    JOIN ads USING (ad_id)
    JOIN ad_labels USING (ad_id)
    LEFT JOIN ad_targeting USING (ad_id)
    WHERE ad_audiences.label IN (SELECT unnest(getvariable('audited_classes')))
        AND is_large_enough AND NOT ad_audiences.is_doubtful
        AND coalesce(reach, impressions_lower) >= getvariable('size_floor')
        AND ad_audiences.page_id IS NOT NULL AND text_sha256 IS NOT NULL
),

places AS (  -- As a hash, since an ad may list hundreds.
    SELECT ad_id, md5(list_sort(list((coalesce(location, ''), coalesce(is_excluded, false))))::JSON) AS places
    FROM ad_target_locations
    SEMI JOIN compared USING (ad_id)
    GROUP BY ad_id
)

SELECT
    min(ad_id) OVER alike AS set_id,
    ad_id, platform, country, label, page_id, started_at, stopped_at, targeting, reach, female_share,
    COLUMNS('male_\d')
FROM compared
LEFT JOIN places USING (ad_id)
WINDOW alike AS (
    PARTITION BY platform, label, page_id, country, text_sha256, target_gender, target_age_min, target_age_max, places
)
QUALIFY count(*) OVER alike > 1
ORDER BY country, set_id, ad_id
