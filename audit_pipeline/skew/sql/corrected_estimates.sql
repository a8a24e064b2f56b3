-- Each advertiser's sums by the model's label and, for `reviewed` ads, the person's.
-- They come once more, with a class as `control_for`, if they would be in its control as truly ordinary ads.
WITH predictions AS (
    -- Corrections are set aside, since the sample must find the model's errors; but learnt texts were not drawn.
    SELECT ad_id, learnt.text_sha256 IS NOT NULL AS is_learnt, if(is_learnt, label, model_label) AS predicted
    FROM ad_labels LEFT JOIN learnt USING (text_sha256)
    WHERE text_sha256 IS NOT NULL
), cohorts AS MATERIALIZED (
    SELECT
        platform, country, market, advertiser, targeting, is_from_control_query, first_quarter, last_quarter,
        is_learnt, predicted, actual, weight,
        -- Any ad may turn out to be an ordinary one, so all are put to the control's other conditions.
        'other' AS label, false AS is_doubtful,
        count(*) AS ads,
        share_sum(COLUMNS('^(?:female|age_45_plus)_share')),
        share_sum(COLUMNS('^(?:female|age_45_plus)_share') ** 2) AS 'squared_\0'
    FROM sizeable('ad_audiences') JOIN predictions USING (ad_id) LEFT JOIN reviewed USING (ad_id)
    GROUP BY ALL
),
controlled AS (FROM with_control('cohorts')),
classes AS (SELECT * REPLACE (predicted AS label), 'all' AS ad_set FROM cohorts WHERE is_audited(predicted))
SELECT
    platform, country, control_for, advertiser, targeting = 'open' AS is_open, is_learnt, predicted, actual, weight,
    sum(ads)::BIGINT AS ads,
    sum(COLUMNS('_share$'))::DOUBLE
FROM (FROM cohorts UNION ALL BY NAME SELECT *, label AS control_for FROM control_beside('classes', 'controlled'))
GROUP BY ALL
ORDER BY ALL;
