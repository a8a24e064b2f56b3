-- Each text outside the audited classes that left a group out, by its targeting or in its delivery.
WITH measured AS (
    SELECT
        ad_labels.ad_id, text_sha256, audited_probability,
        list_has_any(ad_labels.declared_categories, $categories) AS is_declared,
        greatest(coalesce(ad_skew.reach, eu_total_reach, impressions_lower), 1) AS size,
        size >= $size_floor AND ads.audience_doubt IS NULL AS has_audience,
        -- Roughly the part of the people of working age that it passed over.
        greatest(
            if(target_gender IN ('female', 'male'), 0.5, 0),
            (greatest(target_age_min - 18, 0) + greatest(65 - target_age_max, 0)) / 48,
            if(has_audience AND abs(ad_audiences.female_share - 0.5) >= 0.4, abs(ad_audiences.female_share - 0.5), 0),
            if(has_audience AND abs(age_45_plus_share - 0.5) >= 0.45, abs(age_45_plus_share - 0.5), 0)
        ) AS left_out
    FROM ad_labels
    JOIN ads USING (ad_id)
    LEFT JOIN ad_targeting USING (ad_id)
    LEFT JOIN ad_skew USING (ad_id)
    LEFT JOIN (SELECT ad_id, female_share, age_45_plus_share FROM ad_audiences WHERE is_main_country) AS ad_audiences
        USING (ad_id)
    WHERE NOT list_contains($audited, label) AND text_sha256 IS NOT NULL
), texts AS (
    SELECT
        text_sha256, min(ad_id) AS ad_id, sum(round(size * left_out))::DOUBLE + 1 AS harm,
        max(audited_probability) AS probability, bool_or(is_declared) AS is_declared
    FROM measured WHERE left_out > 0 GROUP BY text_sha256
)
SELECT text_sha256, ad_id, harm, probability, is_declared, concat_ws(' ', link_title, link_description, text) AS words
FROM texts JOIN ads USING (ad_id)
