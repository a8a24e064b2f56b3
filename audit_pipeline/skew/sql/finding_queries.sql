-- Which queries each ad owes its place in the study to. An imported file that names no search gives a NULL query.
-- Queries that differ only in their list of pages count as one.
CREATE TEMP VIEW found AS
SELECT
    ad_id,
    country || ': ' || CASE kind WHEN 'terms' THEN search_terms WHEN 'category' THEN ad_type ELSE '(' || kind || ' query)' END
        AS query,
    if(kind = 'control', country, NULL) AS control_of
FROM ad_queries
UNION ALL
SELECT ad_id, search_terms, NULL FROM observations ANTI JOIN ad_queries USING (source_sha256);
