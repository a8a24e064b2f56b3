-- Ads that the archive has stopped returning.
WITH pages AS (SELECT pull_id, unnest(source_sha256s) AS source_sha256 FROM api_slices),
readable AS (
    SELECT source_sha256 FROM sources WHERE status = 'active'
    EXCEPT
    SELECT source_sha256 FROM rejected_records WHERE ad_id IS NULL
),
-- Only a pull that reached its end, and all of whose pages and ad ids were read, can show an absence.
telling AS (
    FROM api_slices ANTI JOIN (FROM pages ANTI JOIN readable USING (source_sha256)) USING (pull_id)
    WHERE status = 'complete'
),
-- A record that was set aside still shows that its ad was there.
seen_anywhere AS (
    SELECT ad_id, max(greatest(requested_at, ended_at)) AS last_seen_anywhere_at
    FROM (
        SELECT ad_id, pull_id FROM ad_queries
        UNION ALL
        SELECT ad_id, pull_id FROM rejected_records JOIN pages USING (source_sha256)
    ) JOIN api_slices USING (pull_id)
    GROUP BY ad_id
),
last_seen AS (
    SELECT ad_id, pull_id, slice.query_id, window_start, window_end, origin, requested_at AS last_seen_at
    FROM ad_queries JOIN api_slices AS slice USING (pull_id)
    QUALIFY row_number() OVER (
        PARTITION BY ad_id, slice.query_id, window_start, window_end ORDER BY requested_at DESC, pull_id DESC
    ) = 1
),
absences AS (
    SELECT
        last_seen.*, last_seen_anywhere_at, count(*) AS pulls_without, min(telling.requested_at) AS missing_at,
        first(telling.pull_id ORDER BY telling.requested_at, telling.pull_id) AS missing_pull_id
    FROM last_seen JOIN seen_anywhere USING (ad_id) JOIN telling USING (query_id, window_start, window_end)
    WHERE telling.origin IS NOT DISTINCT FROM last_seen.origin AND telling.requested_at > last_seen_anywhere_at
    GROUP BY ALL
)
SELECT absences.* EXCLUDE (pull_id, origin), source_sha256, position
FROM absences JOIN ad_queries USING (ad_id, pull_id);
