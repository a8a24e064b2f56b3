-- Which pull found which ad, and in which record first. One that was set aside still shows that its ad was returned.
WITH pages AS (SELECT pull_id, unnest(source_sha256s) AS source_sha256 FROM api_slices),
found AS (
    SELECT ad_id, pull_id, source_sha256, position
    FROM parsed JOIN pages USING (source_sha256)
    WHERE ad_id IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY ad_id, pull_id ORDER BY source_sha256, position) = 1
)
SELECT found.*, query_id, kind, country, ad_type, search_terms, status AS slice_status
FROM found JOIN api_slices USING (pull_id);
