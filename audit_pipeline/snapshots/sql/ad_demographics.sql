-- Each ad's audience, from the best observation that has one. `placed` has the country that each record's file gives.
WITH pulls AS (SELECT source_sha256, country FROM sources WHERE requested_at IS NOT NULL),
files AS (
    SELECT
        source_sha256, position, ad_id,
        coalesce(pulls.country, placed.country) AS country, placed.is_own OR pulls.country IS NOT NULL AS is_own
    FROM placed LEFT JOIN pulls USING (source_sha256)
),
agreed AS (
    SELECT ad_id, min(country) AS country FROM files WHERE is_own
    GROUP BY ad_id HAVING count(DISTINCT coalesce(country, '')) = 1
),
chosen AS (
    -- What any file or pull says of an ad outweighs `--country`. Where they differ, the audience's own file counts.
    SELECT source_sha256, position, if(is_own, files.country, coalesce(agreed.country, files.country)) AS file_country
    FROM (SELECT DISTINCT ON (ad_id) source_sha256, position FROM observations WHERE has_demographics ORDER BY rank)
    LEFT JOIN files USING (source_sha256, position)
    LEFT JOIN agreed USING (ad_id)
)
SELECT
    ad_id, source_sha256, position, ungrouped_share,
    -- A file's country is only for an audience that names none at all.
    list_sort(CASE
        WHEN list_count([cell.country FOR cell IN cells]) > 0 THEN cells
        ELSE [struct_update(cell, country := file_country) FOR cell IN cells]
    END) AS cells
FROM records JOIN chosen USING (source_sha256, position);
