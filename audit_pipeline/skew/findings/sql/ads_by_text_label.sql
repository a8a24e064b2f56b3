-- Meta's ads that the text alone surely puts in an audited class.
-- One that only category queries found is left out: it could not have been found undeclared.
WITH labelled AS (
    SELECT ad_id, text_label AS label, if(label = text_label, subclasses, []) AS subclasses FROM ad_labels
    WHERE text_label IN getvariable('audited') AND coalesce(text_confidence, 1) >= getvariable('sure')
), found_by_category AS (
    SELECT ad_id FROM ad_queries SEMI JOIN labelled USING (ad_id) GROUP BY ad_id HAVING bool_and(ad_type <> 'ALL')
)
SELECT
    labelled.*, page_id, coalesce(joined_to, page_id) AS advertiser, started_at, stopped_at, declared_categories, country,
    coalesce(target_gender <> 'all' OR target_age_min > 18 OR target_age_max < 65, false) AS is_narrowed
FROM labelled
JOIN ads USING (ad_id)
ANTI JOIN found_by_category USING (ad_id)
LEFT JOIN ad_targeting USING (ad_id)
LEFT JOIN (SELECT ad_id, country FROM ad_audiences WHERE is_main_country) USING (ad_id)
LEFT JOIN (SELECT page_id, joined_to FROM shared_payers WHERE outcome = 'joined') USING (page_id)
WHERE platform = getvariable('platform')
