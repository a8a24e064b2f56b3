-- Each ad's audience, from the best observation that has one. `placed` has the country that each record's file gives.
WITH pulls AS (SELECT source_sha256, country FROM sources WHERE requested_at IS NOT NULL),
files AS (
    SELECT
        source_sha256, position, ad_id,
        coalesce(pulls.country, placed.country) AS country, placed.is_own OR pulls.country IS NOT NULL AS is_own
    FROM placed LEFT JOIN pulls USING (source_sha256)
),
agreed AS (
    SELECT ad_id, min(country) AS country FROM files WHERE is_own GROUP BY ad_id HAVING count(DISTINCT [country]) = 1
),
chosen AS (
    -- What any file or pull says of an ad outweighs `--country`. Where they differ, the audience's own file counts.
    SELECT source_sha256, position, if(is_own, files.country, coalesce(agreed.country, files.country)) AS file_country
    FROM (SELECT DISTINCT ON (ad_id) source_sha256, position FROM observations WHERE has_demographics ORDER BY rank)
    LEFT JOIN files USING (source_sha256, position)
    LEFT JOIN agreed USING (ad_id)
),
audiences AS (
    SELECT
        ad_id, source_sha256, position, ungrouped_share, cells,
        -- A file's country is only for an audience that names none at all.
        if(list_count([cell.country FOR cell IN cells]) = 0, file_country, NULL) AS file_country
    FROM records JOIN chosen USING (source_sha256, position)
    ORDER BY ad_id  -- Far cheaper here than once there is a row for each cell.
)
SELECT * EXCLUDE (file_country) REPLACE (coalesce(country, file_country) AS country)
FROM (SELECT * EXCLUDE (cells), unnest(list_sort(cells), recursive := true) FROM audiences);
