-- Which pull found which ad, and in which record first. One that was set aside still shows that its ad was returned.
WITH pages AS (SELECT pull_id, unnest(source_sha256s) AS source_sha256 FROM api_slices),
found AS (
    SELECT ad_id, pull_id, source_sha256, position, page_id
    FROM parsed JOIN pages USING (source_sha256)
    WHERE ad_id IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY ad_id, pull_id ORDER BY source_sha256, position) = 1
),
-- Every slice holds the advertisers whose lots are under its rate. At the lowest rate, each is there in all of them.
-- A slice's rate is that of its last finished attempt, since an earlier one may have had fewer days to read.
rates AS (
    SELECT country, min(rate) AS country_rate
    FROM (
        SELECT country, last(sample_rate ORDER BY requested_at, is_latest, pull_id) AS rate
        FROM api_slices WHERE sample_rate IS NOT NULL GROUP BY country, query_id, window_start, window_end
    )
    GROUP BY country
)
SELECT
    found.* EXCLUDE (page_id), query_id, kind, country, ad_type, search_terms, status AS slice_status,
    CASE
        WHEN kind <> 'control' THEN NULL
        WHEN sample_rate IS NULL THEN false
        WHEN country_rate = 1 THEN true
        -- The advertiser's lot, as in sampling.py.
        ELSE coalesce(('0x' || left(sha256(getvariable('seed') || ' ' || page_id), 13))::BIGINT / 16 ** 13 < country_rate, false)
    END AS is_drawn
FROM found JOIN api_slices USING (pull_id) LEFT JOIN rates USING (country);
