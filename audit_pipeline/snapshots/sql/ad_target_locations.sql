-- The places in the record that gave each ad its targeting.
SELECT
    ad_id, source_sha256, position,
    generate_subscripts(locations, 1) AS location_number, unnest(locations, recursive := true)
FROM records SEMI JOIN ad_targeting USING (source_sha256, position);
