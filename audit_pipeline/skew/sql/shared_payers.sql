-- A name without its case, accents, punctuation and legal form, since each campaign may spell it in its own way.
CREATE TEMP MACRO words_of(name) AS [
    word FOR word IN regexp_extract_all(regexp_replace(lower(strip_accents(name)), '[./]', '', 'g'), '[\pL\pN]+')
    IF word NOT IN getvariable('legal_forms')
];
CREATE TEMP MACRO plain(name) AS coalesce(array_to_string(words_of(name), ''), '');
-- The first word that could tell one firm from another. NULL if there is none.
CREATE TEMP MACRO own_word(name) AS [
    word FOR word IN words_of(name)
    IF len(word) > 1 AND word NOT IN getvariable('generic_words') AND NOT regexp_matches(word, getvariable('agency_words'))
][1];
-- A page may be named after its web address, whose dots then part words.
CREATE TEMP MACRO bears(page_name, name) AS plain(page_name) = plain(name)
    OR list_contains(words_of(page_name) || words_of(replace(page_name, '.', ' ')), own_word(name));
CREATE TEMP MACRO is_placeholder(plain_name) AS regexp_matches(plain_name, getvariable('placeholders'));

CREATE TEMP TABLE stated AS
SELECT
    *,
    plain(beneficiary) AS for_whom,
    plain(coalesce(payer, byline)) AS by_whom,
    -- A beneficiary whose name starts as the payer's does is taken as a branch of the payer.
    if(is_placeholder(for_whom) OR own_word(beneficiary) = own_word(payer), by_whom, for_whom) AS party
FROM (
    SELECT platform, page_id, page_name, beneficiary, payer, byline, count(*) AS ads, min(started_at) AS first_start
    FROM ads WHERE page_id IS NOT NULL AND coalesce(beneficiary, payer, byline) IS NOT NULL GROUP BY ALL
);

WITH pages AS (
    SELECT page_id, min(first_start) AS first_start, first(page_name ORDER BY first_start DESC, page_name) AS page_name
    FROM stated GROUP BY page_id
), main AS (
    -- Only a page's main party joins it. So a slip in one campaign joins nothing, and no chain links strangers.
    SELECT page_id, party AS main_party FROM stated WHERE NOT is_placeholder(party) GROUP BY page_id, party
    QUALIFY row_number() OVER (PARTITION BY page_id ORDER BY sum(ads) DESC, party) = 1
), paying_for_others AS (
    SELECT platform, by_whom AS plain_name, true AS pays_for_others FROM stated WHERE party <> by_whom
    GROUP BY ALL HAVING count(DISTINCT party) > 1 AND count(DISTINCT page_id) > 1
), mentions AS (
    SELECT platform, page_id, for_whom AS plain_name, beneficiary AS name, 'beneficiary' AS role, ads
    FROM stated WHERE beneficiary IS NOT NULL
    UNION ALL
    SELECT platform, page_id, by_whom, coalesce(payer, byline), if(payer IS NULL, 'byline', 'payer'), ads
    FROM stated WHERE coalesce(payer, byline) IS NOT NULL AND (beneficiary IS NULL OR by_whom <> for_whom)
), named AS (
    SELECT
        platform, page_id, plain_name,
        first(COLUMNS(['name', 'role']) ORDER BY ads DESC, name, role),
        sum(ads)::BIGINT AS ads,
        count(*) OVER (PARTITION BY platform, plain_name) AS pages
    FROM mentions GROUP BY platform, page_id, plain_name QUALIFY pages > 1
), judged AS (
    SELECT *, CASE
        WHEN is_placeholder(plain_name) THEN 'placeholder'
        WHEN plain_name IN (SELECT plain(name) FROM agencies) THEN 'listed_agency'
        WHEN bears(page_name, name) AND plain_name = main_party THEN NULL
        WHEN pays_for_others THEN 'pays_for_others'
        WHEN regexp_matches(lower(strip_accents(name)), getvariable('agency_words')) THEN 'named_like_agency'
        WHEN plain_name <> main_party THEN 'not_main'
    END AS objection
    FROM named JOIN pages USING (page_id) LEFT JOIN main USING (page_id)
    LEFT JOIN paying_for_others USING (platform, plain_name)
)
SELECT
    platform, page_id, name, page_name, role, ads, pages,
    coalesce(objection, if(count(*) OVER alike > 1, 'joined', 'alone')) AS outcome,
    if(outcome = 'joined', first(page_id ORDER BY first_start, page_id) OVER alike, NULL) AS joined_to
FROM judged
WINDOW alike AS (PARTITION BY platform, plain_name, objection);
