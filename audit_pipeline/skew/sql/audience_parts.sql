-- What ad_audiences.sql and control_choices.sql both start from.

-- Each age band of adults, with the one of Meta's in which it starts. Only another platform's own bands differ.
CREATE TEMP TABLE adult_bands AS
    SELECT age, band
    FROM (SELECT DISTINCT age FROM ad_demographics)
    JOIN unnest(getvariable('adult_ages')) AS meta (band)
        ON youngest_in(age) BETWEEN youngest_in(band) AND oldest_in(band);

CREATE TEMP VIEW targeted AS
    SELECT
        ad_id,
        CASE target_gender = 'all' AND target_age_min <= 18 AND target_age_max >= 65
            WHEN true THEN 'open' WHEN false THEN 'narrowed'
        END AS targeting
    FROM ad_targeting;

CREATE TEMP VIEW queried AS
    SELECT DISTINCT ad_id, country, true AS is_queried FROM ad_queries WHERE kind = 'control' AND is_drawn IS NOT false;

-- A few people across a border say nothing of that country, and shares come with no size at all.
CREATE TEMP MACRO is_large(reach, compared_share) AS
    coalesce(reach >= getvariable('least_reach'), compared_share >= 0.5);

CREATE TEMP MACRO share_of(part, whole) AS ratio(coalesce(part::DOUBLE, 0), whole);

-- Each ad's delivery in each country, from a table of its cells. The compared audience is its adults of known gender.
CREATE TEMP MACRO deliveries(cells) AS TABLE
    WITH placed AS (
        SELECT *, share::DECIMAL(18, 15) AS part, band IS NOT NULL AND gender <> 'unknown' AS is_compared
        FROM query_table(cells) LEFT JOIN adult_bands USING (age)
    )
    SELECT
        ad_id,
        country,
        sum(part)::DOUBLE AS whole,
        coalesce(sum(part) FILTER (is_compared), 0)::DOUBLE AS adults,
        coalesce(ratio(adults, whole), 0) AS compared_share,
        coalesce(share_of(sum(part) FILTER (gender = 'unknown'), whole), 0) AS unknown_share,
        sum(reach * is_compared::INTEGER)::BIGINT AS reach,
        share_of(sum(part) FILTER (is_compared AND gender = 'female'), adults) AS female_share,
        share_of(sum(part) FILTER (is_compared AND band IN ('45-54', '55-64', '65+')), adults) AS age_45_plus_share,
        share_of(sum(part) FILTER (gender = 'female' AND band = '18-24'), adults) AS female_18_24,
        share_of(sum(part) FILTER (gender = 'female' AND band = '25-34'), adults) AS female_25_34,
        share_of(sum(part) FILTER (gender = 'female' AND band = '35-44'), adults) AS female_35_44,
        share_of(sum(part) FILTER (gender = 'female' AND band = '45-54'), adults) AS female_45_54,
        share_of(sum(part) FILTER (gender = 'female' AND band = '55-64'), adults) AS female_55_64,
        share_of(sum(part) FILTER (gender = 'female' AND band = '65+'), adults) AS female_65_plus,
        share_of(sum(part) FILTER (gender = 'male' AND band = '18-24'), adults) AS male_18_24,
        share_of(sum(part) FILTER (gender = 'male' AND band = '25-34'), adults) AS male_25_34,
        share_of(sum(part) FILTER (gender = 'male' AND band = '35-44'), adults) AS male_35_44,
        share_of(sum(part) FILTER (gender = 'male' AND band = '45-54'), adults) AS male_45_54,
        share_of(sum(part) FILTER (gender = 'male' AND band = '55-64'), adults) AS male_55_64,
        share_of(sum(part) FILTER (gender = 'male' AND band = '65+'), adults) AS male_65_plus
    FROM placed
    GROUP BY ad_id, country;
