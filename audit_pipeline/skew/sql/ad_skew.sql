-- A lead of 1e-11 is above rounding error, and below one person in the largest possible audience.
CREATE TEMP MACRO leads(share, runner_up) AS share - coalesce(runner_up, 0) > 1e-11;

CREATE TEMP MACRO largest_gender(female, male, unknown) AS CASE
    WHEN leads(female, greatest(male, unknown)) THEN 'female'
    WHEN leads(male, greatest(female, unknown)) THEN 'male'
    WHEN leads(unknown, greatest(female, male)) THEN 'unknown'
    ELSE 'tie'
END;

-- An aggregate over an ad's bands. max(share, 2) lists the two largest.
CREATE TEMP MACRO largest_age(age, share) AS if(leads(max(share, 2)[1], max(share, 2)[2]), arg_max(age, share), 'tie');

CREATE TEMP MACRO gender_with(least_share, female, male, unknown) AS CASE
    WHEN female >= least_share THEN 'female'
    WHEN male >= least_share THEN 'male'
    WHEN unknown >= least_share THEN 'unknown'
END;

WITH bands AS (  -- Each ad's age bands, with countries added together. Decimals add up alike in any order.
    SELECT
        ad_id,
        age,
        sum(if(gender = 'female', share, 0))::DECIMAL(18, 15) AS female,
        sum(if(gender = 'male', share, 0))::DECIMAL(18, 15) AS male,
        sum(if(gender = 'unknown', share, 0))::DECIMAL(18, 15) AS unknown,
        female + male + unknown AS everyone
    FROM (SELECT ad_id, age, gender, share::DECIMAL(18, 15) AS share FROM ad_demographics)
    GROUP BY ad_id, age
),

shares AS (
    SELECT
        ad_id,
        round(sum(female)::DOUBLE, 12) AS female_share,
        round(sum(male)::DOUBLE, 12) AS male_share,
        round(sum(unknown)::DOUBLE, 12) AS unknown_share,
        largest_gender(female_share, male_share, unknown_share) AS top_gender,
        largest_age(age, everyone) AS top_age,
        round(greatest(max(female), max(male), max(unknown))::DOUBLE, 12) AS top_cell_share,
        largest_gender(max(female), max(male), max(unknown)) AS top_cell_gender,
        largest_age(age, greatest(female, male, unknown)) AS top_cell_age,
        round(sum(if(youngest_in(age) >= 40, everyone, 0))::DOUBLE, 12) AS age_40_plus_share_low,
        round(sum(if(oldest_in(age) < 40, 0, everyone))::DOUBLE, 12) AS age_40_plus_share_high
    FROM bands
    GROUP BY ad_id
),

sizes AS (  -- All of an ad's cells come from one record.
    SELECT
        ad_id,
        nullif(sum(reach), 0)::BIGINT AS reach,
        count(*) AS cells,
        any_value(COLUMNS(['ungrouped_share', 'source_sha256', 'position']))
    FROM ad_demographics
    GROUP BY ad_id
)

SELECT
    shares.*,
    sizes.* EXCLUDE (ad_id),
    audience_doubt,
    -- Nothing is known of the ungrouped part, so it counts against a claim of one gender. A doubt rules the claim out.
    if(audience_doubt IS NULL, 1 - coalesce(ungrouped_share, 0), 0) AS known,
    gender_with(1, female_share * known, male_share * known, unknown_share * known) AS only_gender,
    gender_with(getvariable('nearly_all'), female_share * known, male_share * known, unknown_share * known)
        AS nearly_only_gender
FROM shares
JOIN sizes USING (ad_id)
LEFT JOIN ads USING (ad_id)
