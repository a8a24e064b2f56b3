-- What changed between the observations of an ad. `fields` gives the kind of each field that is followed.
WITH repeated AS (
    SELECT ad_id, rank, source_sha256, position, requested_at
    FROM observations SEMI JOIN (FROM observations WHERE rank = 2) USING (ad_id)
),
seen AS (
    SELECT
        repeated.ad_id, rank,
        eu_total_reach, impressions_lower, spend_lower,
        nullif(list_aggregate([cell.reach FOR cell IN cells], 'sum'), 0) AS counted_reach,
        text, link_title, link_description, link_caption,
        -- A source that holds no text says nothing of it. One that says "removed" does.
        nullif(text_status, 'missing') AS text_status,
        target_gender, target_age_min, target_age_max,
        nullif(array_to_string(
            list_sort([concat_ws(' ', if(area.is_excluded, 'not', NULL), area.location) FOR area IN locations]), '; '
        ), '') AS target_locations,
        page_name, byline, payer, beneficiary,
        started_at::DATE AS started_at, stopped_at::DATE AS stopped_at  -- Some exports give only the day.
    FROM records JOIN repeated USING (source_sha256, position)
),
-- Each field beside its last known value. One that an observation lacks is no change: exports differ in what they hold.
steps AS (
    SELECT ad_id, rank, struct_pack(
        later_value := COLUMNS(* EXCLUDE (ad_id, rank))::VARCHAR,
        earlier_value := (lag(COLUMNS(* EXCLUDE (ad_id, rank)) IGNORE NULLS) OVER history)::VARCHAR,
        earlier_rank := lag(if(COLUMNS(* EXCLUDE (ad_id, rank)) IS NULL, NULL, rank) IGNORE NULLS) OVER history
    )
    FROM seen WINDOW history AS (PARTITION BY ad_id ORDER BY rank DESC)
),
changes AS (
    SELECT ad_id, rank, field, step.*
    FROM (UNPIVOT steps ON COLUMNS(* EXCLUDE (ad_id, rank)) INTO NAME field VALUE step)
    WHERE step.earlier_value != step.later_value
)
SELECT
    changes.ad_id, kind, field, earlier_value, later_value,
    row_number() OVER (PARTITION BY changes.ad_id ORDER BY changes.rank DESC, field) AS change_number,
    CASE WHEN kind = 'reach' THEN later_value::BIGINT - earlier_value::BIGINT END AS growth,
    coalesce(later.requested_at > earlier.requested_at, false) AS is_order_known,
    later.requested_at, later.source_sha256, later.position,
    earlier.requested_at AS earlier_requested_at,
    earlier.source_sha256 AS earlier_source_sha256,
    earlier.position AS earlier_position
FROM changes
JOIN fields USING (field)
JOIN repeated AS later USING (ad_id, rank)
JOIN repeated AS earlier ON earlier.ad_id = changes.ad_id AND earlier.rank = earlier_rank;
