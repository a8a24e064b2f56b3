-- The sampled ads that a comparison could count, each with the label that it would have had if no person had read it.
WITH given AS (
    SELECT text_sha256, arg_max(label, (list_position(getvariable('sources'), label_source), correction_number)) AS label
    FROM corrections WHERE label_source <> 'person' GROUP BY text_sha256
)
SELECT actual, weight, targeting, country, coalesce(joined_to, page_id) AS page_id, ad_audiences.subclasses,
       coalesce(given.label, if(model_confidence >= getvariable('sure'), model_label, NULL)) AS unchecked_label
FROM reviewed JOIN ad_labels USING (ad_id) JOIN ad_audiences USING (ad_id) LEFT JOIN given USING (text_sha256)
WHERE ad_audiences.platform = getvariable('platform') AND is_large_enough
