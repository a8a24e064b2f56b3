-- Where a removal notice could be: the ads that had two different texts, one of which several pages ran.
-- One row for each file and text of such an ad. This reads the whole study, and so only narrow columns.
WITH seen AS (SELECT ad_id, source_sha256, page_id, words_hash FROM parsed WHERE reason IS NULL),
changed AS (
    SELECT DISTINCT ad_id, source_sha256, words_hash
    FROM seen WHERE ad_id IN (SELECT ad_id FROM seen GROUP BY ad_id HAVING min(words_hash) != max(words_hash))
),
spread AS (
    SELECT words_hash, count(DISTINCT page_id) AS pages FROM seen SEMI JOIN changed USING (words_hash) GROUP BY ALL
)
FROM changed LEFT JOIN spread USING (words_hash) QUALIFY max(pages) OVER (PARTITION BY ad_id) > 1;
