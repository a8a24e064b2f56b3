SELECT
    ad_id,
    label, subclasses, confidence, is_doubtful, reviewer,
    nearly_only_gender AS gender,
    greatest(female_share, male_share, unknown_share) AS share,
    only_gender IS NOT NULL AS is_exact,
    reach, impressions_lower, impressions_upper,
    target_gender,
    page_id, page_name, funder, site, library_url, is_synthetic, platform,
    -- The record behind the audience, which need not be the ad's best.
    ad_skew.source_sha256, ad_skew.position
FROM ad_skew
JOIN ad_labels USING (ad_id)
JOIN ads USING (ad_id)
LEFT JOIN ad_targeting USING (ad_id)
WHERE nearly_only_gender IS NOT NULL
