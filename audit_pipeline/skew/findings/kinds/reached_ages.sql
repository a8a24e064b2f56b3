-- For each ad of `chosen`, the ages at and under which, and at and over which, nearly all of its audience lay.
-- People of unknown age, and delivery in no group, count against both.
WITH bands AS (
    SELECT ad_id, youngest_in(age) AS first_age, oldest_in(age) AS last_age,
           sum((share * (1 - coalesce(ungrouped_share, 0)))::DECIMAL(18, 15)) AS share
    FROM ad_demographics SEMI JOIN chosen USING (ad_id) WHERE first_age IS NOT NULL GROUP BY ALL
), running AS (
    SELECT *, sum(share) OVER (PARTITION BY ad_id ORDER BY last_age)::DOUBLE AS up_to,
           sum(share) OVER (PARTITION BY ad_id ORDER BY first_age DESC)::DOUBLE AS onwards
    FROM bands
)
SELECT
    ad_id,
    min(last_age) FILTER (up_to >= getvariable('nearly_all')) AS oldest,
    max(first_age) FILTER (onwards >= getvariable('nearly_all')) AS youngest,
    min(up_to) FILTER (up_to >= getvariable('nearly_all')) AS share_oldest,
    min(onwards) FILTER (onwards >= getvariable('nearly_all')) AS share_youngest
FROM running GROUP BY ad_id
