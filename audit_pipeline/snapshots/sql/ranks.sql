-- Sets `rank` in `observed`, from 1 for an ad's latest observation. It depends on what was observed, and never on when
-- that was imported.
WITH repeated AS (
    SELECT
        rowid AS row, ad_id, requested_at, is_side_table, is_narrowed, counted, source_sha256, position,
        -- Meta's estimates can dip, and of two pulls it is known which is the later.
        if(requested_at IS NULL, COLUMNS('grown_.*'), max(COLUMNS('grown_.*')) OVER pulls_so_far) AS "\0"
    FROM observed
    WHERE ad_id IN (SELECT ad_id FROM observed GROUP BY ad_id HAVING count(*) > 1)
    WINDOW pulls_so_far AS (
        PARTITION BY ad_id
        ORDER BY requested_at,
            grown_reach NULLS FIRST, grown_impressions NULLS FIRST, grown_spend NULLS FIRST, grown_stop_day NULLS FIRST
    )
),
-- One row for each figure of each observation, for the ads whose observations differ in which they give.
figures AS (
    SELECT
        row, ad_id, COLUMNS('grown_.*'), unnest([1, 2, 3, 4]) AS figure,
        unnest([grown_reach, grown_impressions, grown_spend, grown_stop_day]) AS size
    FROM repeated
    WHERE ad_id IN (
        SELECT ad_id FROM repeated GROUP BY ad_id
        HAVING count(DISTINCT [
            grown_reach IS NULL, grown_impressions IS NULL, grown_spend IS NULL, grown_stop_day IS NULL
        ]) > 1
    )
),
-- A figure that a file lacks is at least that of any observation which another figure shows to be no later.
floors AS (
    SELECT row, max(COLUMNS('grown_(.*)')) AS "least_\1"
    FROM (
        SELECT row, max(COLUMNS('grown_.*')) OVER (PARTITION BY ad_id, figure ORDER BY size)
        FROM figures WHERE size IS NOT NULL
    )
    GROUP BY row
),
ranked AS (
    SELECT row, row_number() OVER (
        PARTITION BY ad_id
        ORDER BY
            -- Where two figures disagree on the order, the earlier in this list decides.
            coalesce(grown_reach, least_reach) DESC,
            coalesce(grown_impressions, least_impressions) DESC,
            coalesce(grown_spend, least_spend) DESC,
            coalesce(grown_stop_day, least_stop_day) DESC,
            requested_at DESC,
            -- Among equals, the fuller record comes first, and then the wider targeting.
            is_side_table, is_narrowed, counted DESC, source_sha256 DESC, position DESC
    ) AS rank
    FROM repeated LEFT JOIN floors USING (row)
)
UPDATE observed SET rank = ranked.rank FROM ranked WHERE observed.rowid = ranked.row;
