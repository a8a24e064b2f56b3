-- One class's ads. The table's declaration picks the columns.
SELECT
    ads.*,
    ad_labels.* EXCLUDE (ad_id, declared_categories),
    duration_days,
    ad_skew.* EXCLUDE (ad_id, source_sha256, position, audience_doubt),
    target_gender, target_age_min, target_age_max
FROM ad_labels
JOIN ads USING (ad_id)
LEFT JOIN ad_time_features USING (ad_id)
LEFT JOIN ad_skew USING (ad_id)
LEFT JOIN ad_targeting USING (ad_id)
WHERE label = getvariable('label')
