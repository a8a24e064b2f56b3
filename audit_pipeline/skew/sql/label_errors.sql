-- Each advertiser's `reviewed` ads in each slice, by the model's label and the person's.
WITH described AS (
    SELECT
        reviewed.actual, reviewed.weight, ads.page_id, ad_skew.top_gender,
        ad_labels.model_label, ad_labels.model_confidence, ad_labels.language
    FROM reviewed JOIN ad_labels USING (ad_id) JOIN ads USING (ad_id) LEFT JOIN ad_skew USING (ad_id)
), sliced AS (
    SELECT *, unnest([
        {slice: 'all', slice_value: 'all'},
        {slice: 'language', slice_value: coalesce(language, 'unknown')},
        {slice: 'majority_gender', slice_value: coalesce(top_gender, 'no audience')},
        {slice: 'confidence', slice_value: CASE
            WHEN model_confidence < getvariable('sure') THEN 'under ' || getvariable('sure')
            WHEN model_confidence < 0.95 THEN getvariable('sure') || ' to 0.95'
            WHEN model_confidence >= 0.95 THEN '0.95 and over'
        END}
    ], recursive := true)
    FROM with_advertiser('described')
)
SELECT
    slice, slice_value, advertiser, model_label, actual,
    count(*) AS ads,
    max(weight) AS heaviest,
    exact_sum(weight * model_confidence) AS confidence,
    exact_sum(weight) AS weight
FROM sliced
WHERE slice_value IS NOT NULL
GROUP BY ALL
ORDER BY ALL;
