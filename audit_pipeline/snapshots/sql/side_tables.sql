-- A table of demographics or regions holds no lifetime totals, so in `observed` it takes those of the ad table that
-- was saved with it. `batches` lists the files that came together.
CREATE TEMP TABLE side_pairs AS
WITH listed AS (
    SELECT *, rank() OVER (listing ORDER BY position) AS turn, count(*) OVER listing AS turns
    FROM observed
    WHERE requested_at IS NULL AND ad_id IN (SELECT ad_id FROM observed WHERE is_side_table)
    WINDOW listing AS (PARTITION BY ad_id, source_sha256, is_side_table)
)
SELECT
    side.source_sha256 AS side_file, side.position AS side_position, whole.source_sha256 AS ads_file,
    -- A file that several runs were appended to lists an ad in the same order as its side table does.
    side.turn = whole.turn AND side.turns = whole.turns AS is_same_turn,
    whole.grown_reach, whole.grown_impressions, whole.grown_spend, whole.grown_stop_day,
    whole.eu_total_reach, whole.impressions_upper
FROM listed AS side JOIN listed AS whole USING (ad_id)
WHERE side.is_side_table AND NOT whole.is_side_table
    AND (side.has_demographics AND NOT whole.has_demographics OR side.has_regions AND NOT whole.has_regions);

WITH files AS (SELECT DISTINCT side_file, ads_file FROM side_pairs),
-- A name's words, without those that say what the file holds and not when.
names AS (
    SELECT source_sha256, list_filter(
        regexp_extract_all(lower(name), '\pL+|\pN+'),
        lambda word: word NOT SIMILAR TO 'ads?|demos?|demogr.*|region(s|al)?|distributions?|audiences?|reach|tables?'
            AND word NOT IN ('csv', 'tsv', 'xlsx', 'gz', 'json', 'parquet')
    ) AS words
    FROM (SELECT source_sha256, unnest(file_names) AS name FROM sources)
),
alike AS (
    SELECT
        side_file, ads_file, bool_or(side.words = whole.words) AS is_same_name,
        max(len(list_intersect(side.words, whole.words))) AS shared_words
    FROM files
    JOIN names AS side ON side.source_sha256 = side_file
    JOIN names AS whole ON whole.source_sha256 = ads_file
    GROUP BY ALL
),
together AS (
    SELECT side_file, ads_file, min(side.size) AS batch_size
    FROM files
    JOIN batches AS side ON side.source_sha256 = side_file
    JOIN batches AS whole ON whole.source_sha256 = ads_file AND whole.batch = side.batch
    GROUP BY ALL
),
-- The same workbook, then a matching name, the smallest batch, and the most words in common. Of equals, the earliest.
nearest AS (
    SELECT DISTINCT ON (side_file, side_position) side_pairs.*
    FROM side_pairs LEFT JOIN alike USING (side_file, ads_file) LEFT JOIN together USING (side_file, ads_file)
    ORDER BY
        side_file != ads_file, is_same_name DESC, batch_size, shared_words DESC, is_same_turn DESC,
        grown_reach, grown_impressions, grown_spend, grown_stop_day, eu_total_reach, impressions_upper
)
UPDATE observed SET
    grown_reach = coalesce(nearest.grown_reach, observed.grown_reach),
    grown_impressions = nearest.grown_impressions,
    grown_spend = nearest.grown_spend,
    grown_stop_day = coalesce(nearest.grown_stop_day, observed.grown_stop_day),
    eu_total_reach = nearest.eu_total_reach,
    impressions_upper = coalesce(nearest.impressions_upper, observed.impressions_upper)
FROM nearest
WHERE source_sha256 = side_file AND position = side_position;
