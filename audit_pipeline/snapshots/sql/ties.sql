-- Sets `is_tied` in `observed` where another observation, not known to be earlier, gives a different audience.
WITH audiences AS (FROM observed WHERE has_demographics),
rivals AS (
    SELECT
        other.rank AS rival, ad_id,
        [used.source_sha256, other.source_sha256] AS files, [used.position, other.position] AS positions,
        (used.counted IS NULL) = (other.counted IS NULL) AS is_same_unit,
        -- Counts that come with the same impressions as the shares are the two halves of one record.
        coalesce(used.grown_impressions = other.grown_impressions, false) AS is_one_record
    FROM (SELECT DISTINCT ON (ad_id) * FROM audiences ORDER BY rank) AS used
    JOIN audiences AS other USING (ad_id)
    WHERE other.cells_hash != used.cells_hash
        -- Nothing that both give sets them apart. Between counts and shares, the day of stopping does not.
        AND (
            used.grown_reach != other.grown_reach
            OR used.grown_impressions != other.grown_impressions
            OR used.grown_spend != other.grown_spend
            OR used.requested_at != other.requested_at
            OR used.grown_stop_day != other.grown_stop_day AND is_same_unit
        ) IS NOT TRUE
),
-- `sign` is 1 for the audience that is used, and -1 for its rival.
compared AS (
    SELECT sides.ad_id, rival, is_same_unit, is_one_record, sign, unnest(cells, recursive := true)
    FROM (
        SELECT *, unnest(files) AS source_sha256, unnest(positions) AS position, unnest([1, -1]) AS sign FROM rivals
    ) AS sides
    JOIN records USING (source_sha256, position)
),
with_countries AS (
    SELECT ad_id, rival, count(DISTINCT sign) = 2 AS both_name_countries
    FROM compared WHERE country IS NOT NULL GROUP BY ALL
),
women AS (
    SELECT
        ad_id, rival, is_one_record, sign,
        round(exact_sum(if(gender = 'female', share, 0)) / exact_sum(share), 9) AS female_share
    FROM compared WHERE NOT is_same_unit AND gender != 'unknown' AND share > 0 GROUP BY ALL
),
tied AS (
    -- Two copies of one audience differ only by rounding.
    SELECT ad_id
    FROM compared LEFT JOIN with_countries USING (ad_id, rival)
    WHERE is_same_unit
    GROUP BY ad_id, rival, if(both_name_countries, country, NULL), age, gender
    HAVING round(abs(exact_sum(sign * share)), 9) > 0.005
    UNION
    -- Counts are of people and shares are of impressions, so the two may differ somewhat without either being wrong.
    -- They may differ far less where the audience would be reported as being of one gender.
    SELECT ad_id
    FROM women AS used JOIN women AS other USING (ad_id, rival)
    WHERE used.sign = 1 AND other.sign = -1 AND round(abs(used.female_share - other.female_share), 9) > CASE
        WHEN used.female_share <= 0.01 OR used.female_share >= 0.99 THEN 0.02
        WHEN NOT used.is_one_record THEN 0.1
    END
)
UPDATE observed SET is_tied = true WHERE ad_id IN (FROM tied);
