-- All sources' records are numbered in their order of arrival, and an ad goes where its last record falls.
WITH accepted AS (
    SELECT
        ad_id,
        arrival,
        position,
        suspects.position IS NOT NULL AS is_text_suspect,
        -- Such a record may be a side table's, which takes its totals from a file that came with it.
        coalesce(eu_total_reach, impressions_lower, spend_lower) IS NULL AND stopped_at IS NULL AS lacks_totals,
        size_before + (position - 1) * weight AS number
    FROM parsed
    JOIN files USING (source_sha256)
    LEFT JOIN suspects USING (source_sha256, position)
    WHERE reason IS NULL
),

found AS (
    -- A later pull can take an old ad into the control's sample or out of it, and its part must then change too.
    SELECT ad_id, array_to_string(list_sort(list(DISTINCT concat(country, ' ', kind, undrawn))), ', ') AS queries
    FROM (SELECT *, if(is_drawn IS false, ' (not drawn)', '') AS undrawn FROM ad_queries)
    GROUP BY ad_id
)

SELECT
    ad_id,
    arrival,
    position,
    is_text_suspect,
    queries,
    lacks_totals AND count(*) OVER (PARTITION BY ad_id) > 1 AS needs_batches,
    (max(number) OVER (PARTITION BY ad_id) // getvariable('part_records'))::INTEGER AS part
FROM accepted
LEFT JOIN found USING (ad_id)
