-- For each ad of `chosen`, the most times that one window's category query on its page should have returned it, and
-- whether any did. A query counts if it finished, covered a day on which the ad surely ran, and was
-- made while the ad was known to be in the archive: once it was seen or had run two days, and at most a day after it
-- was last seen.
CREATE TEMP MACRO class_of(ad_type) AS
    getvariable('classes')[list_position(getvariable('categories'), lower(regexp_extract(ad_type, '^[A-Z]+')))];

WITH seen AS (
    SELECT ad_id, min(api_slices.requested_at) AS first_seen_at, max(api_slices.requested_at) AS seen_at,
           list(DISTINCT class_of(ad_queries.ad_type)) AS listed_as
    FROM ad_queries SEMI JOIN chosen USING (ad_id) JOIN api_slices USING (pull_id) GROUP BY ad_id
), finished AS (
    SELECT country, window_start, window_end, class_of(ad_type) AS label, unnest(page_ids) AS page_id, requested_at,
           greatest(requested_at, ended_at) AS ended_at
    FROM api_slices WHERE kind = 'category' AND status IN ('complete', 'empty') AND search_terms IS NULL
), by_window AS (
    SELECT ad_id, list_contains(listed_as, label) AS was_returned, count(*) AS queries
    FROM chosen JOIN seen USING (ad_id) JOIN finished USING (label, page_id, country)
    WHERE date_trunc('day', started_at) <= window_end AND least(stopped_at, seen_at) >= window_start
          AND requested_at >= least(first_seen_at, date_trunc('day', started_at) + INTERVAL 2 DAYS)
          AND ended_at <= seen_at + INTERVAL 1 DAY
    GROUP BY ad_id, was_returned, window_start, window_end
)
SELECT ad_id, was_returned, max(queries) AS queries FROM by_window GROUP BY ALL
