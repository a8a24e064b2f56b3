-- The records whose text should yield to an earlier one of the same ad.
WITH texts AS (
    SELECT observed.ad_id, source_sha256, position, rank, words_hash, page_id
    FROM observed JOIN records USING (source_sha256, position) WHERE has_text
),
wordings AS (
    SELECT DISTINCT ON (words_hash) words_hash, coalesce(text, link_title, link_description) AS wording FROM records
),
vocabularies AS (
    SELECT
        words_hash, length(wording) <= getvariable('longest_notice') AS is_short,
        list_distinct(regexp_extract_all(lower(wording), '[\pL\pM\p{Nd}_]+')) AS words
    FROM wordings
),
-- Each of an ad's texts, as it was last seen.
versions AS (
    FROM (SELECT DISTINCT ON (ad_id, words_hash) * FROM texts ORDER BY rank)
    JOIN (SELECT DISTINCT words_hash, pages FROM swapped_ads) USING (words_hash)
    JOIN vocabularies USING (words_hash)
),
suspects AS (
    SELECT ad_id, later.words_hash
    FROM versions AS later JOIN versions AS earlier USING (ad_id)
    WHERE later.rank < earlier.rank AND later.is_short AND later.pages > 1
        -- A text that shares most of its words with the one before is the advertiser's own edit.
        AND 2 * len(list_intersect(later.words, earlier.words)) <= greatest(len(later.words), len(earlier.words))
    WINDOW same_text AS (PARTITION BY later.words_hash)
    -- Pages that ran the same text before as well are a chain with a new campaign.
    QUALIFY later.pages > earlier.pages
        OR count(DISTINCT earlier.words_hash) OVER same_text > 1
        AND count(DISTINCT coalesce(later.page_id, '')) OVER same_text > 1
)
SELECT source_sha256, position FROM texts SEMI JOIN suspects USING (ad_id, words_hash) ORDER BY ALL;
