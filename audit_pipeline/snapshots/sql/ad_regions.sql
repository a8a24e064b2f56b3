-- Each ad's regions, from the best observation that has them.
SELECT ad_id, source_sha256, position, unnest(list_sort(regions), recursive := true)
FROM (
    FROM records SEMI JOIN (
        SELECT DISTINCT ON (ad_id) source_sha256, position FROM observations WHERE has_regions ORDER BY rank
    ) USING (source_sha256, position)
    ORDER BY ad_id  -- Far cheaper here than once there is a row for each region.
);
