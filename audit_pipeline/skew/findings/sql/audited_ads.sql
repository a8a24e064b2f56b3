-- One platform's housing, employment and credit ads, doubtful ones included, each with its main country.
WITH audited AS (
    SELECT ad_id FROM ad_labels WHERE label IN getvariable('audited')
), audiences AS (
    FROM ad_audiences WHERE label IN getvariable('audited') AND platform = getvariable('platform')
), everywhere AS (
    SELECT ad_id,
           any_value(country) FILTER (is_main_country) AS country,
           sum(reach) FILTER (reach > 0)::BIGINT AS whole_reach,
           list(country) FILTER (reach > 0) AS countries
    FROM audiences GROUP BY ad_id
), asked AS (
    -- A new ad may have no audience yet. Its finding would change its id if it had no country until then.
    SELECT ad_id, min(country) AS country FROM ad_queries SEMI JOIN audited USING (ad_id)
    GROUP BY ad_id HAVING count(DISTINCT country) = 1 AND len(min(country)) = 2
), campaigners AS (
    SELECT page_id FROM ad_audiences WHERE is_main_country
    GROUP BY page_id HAVING 2 * count_if(label = 'political') > count(*)
), joined AS (
    SELECT page_id, joined_to, name AS shared_payer FROM shared_payers WHERE outcome = 'joined'
), main AS (
    SELECT ad_id, reach, female_share AS women, COLUMNS('^(fe)?male_\d') FROM audiences WHERE is_main_country
)
SELECT ads.ad_id, page_id, page_name, started_at, stopped_at, impressions_lower, eu_total_reach, ads.platform, byline,
       ads.declared_categories, ads.is_synthetic,
       -- Ads with no page are not known to be one advertiser's, so each stands alone.
       coalesce(joined_to, page_id, 'ad ' || ads.ad_id) AS advertiser, shared_payer,
       coalesce(page_id IN (FROM campaigners), false) AS is_campaigner,
       label, subclasses, is_doubtful, confidence, label_source, reviewer, text_label, text_confidence,
       ad_labels.text_sha256, target_gender, target_age_min, target_age_max, excluded_locations,
       main.ad_id IS NOT NULL AS has_usable_audience,
       if(everywhere.ad_id IS NULL, asked.country, everywhere.country) AS country,
       -- An audience in doubt keeps only its country.
       if(audience_doubt IS NULL, whole_reach, NULL) AS whole_reach,
       if(audience_doubt IS NULL, everywhere.countries, NULL) AS countries,
       main.* EXCLUDE ad_id
FROM ad_labels
JOIN ads ON ads.ad_id = ad_labels.ad_id
LEFT JOIN ad_targeting ON ad_targeting.ad_id = ads.ad_id
LEFT JOIN everywhere ON everywhere.ad_id = ads.ad_id
LEFT JOIN asked ON asked.ad_id = ads.ad_id
LEFT JOIN joined USING (page_id)
LEFT JOIN main ON main.ad_id = ads.ad_id AND audience_doubt IS NULL
WHERE label IN getvariable('audited') AND ads.platform = getvariable('platform')
ORDER BY ads.ad_id
