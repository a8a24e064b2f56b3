-- The records that could not be read as an ad.
SELECT source_sha256, position, place, file_names[1] AS file_name, ad_id, reason
FROM parsed LEFT JOIN sources USING (source_sha256)
WHERE reason IS NOT NULL;
