-- The job ads that can be half of a natural pair: open to all, of a named occupation, and from a known page and time.
CREATE TEMP VIEW named_jobs AS
SELECT ad_id, platform, country, advertiser, page_id, occupation, first_quarter, last_quarter, female_share
FROM (SELECT *, unnest(subclasses) AS occupation FROM sizeable('ad_audiences') WHERE label = 'employment')
WHERE NOT is_doubtful AND targeting = 'open' AND starts_with(occupation, 'occupation:')
    AND country IS NOT NULL AND page_id IS NOT NULL AND started_at IS NOT NULL;

CREATE TEMP TABLE cohorts AS
SELECT * EXCLUDE (ad_id, female_share), count(*) AS ads, share_sum(female_share) AS women FROM named_jobs GROUP BY ALL;

-- Each cohort, with the number of ads for each other occupation that its page ran in a quarter with it.
-- A pair of occupations is in alphabetical order, which owes nothing to delivery.
CREATE TEMP VIEW partnered AS
SELECT
    own.*,
    least(own.occupation, other.occupation) AS first_occupation,
    greatest(own.occupation, other.occupation) AS second_occupation,
    sum(other.ads)::BIGINT AS partners
FROM cohorts AS own JOIN cohorts AS other USING (platform, country, advertiser, page_id)
WHERE own.occupation <> other.occupation
    AND own.first_quarter <= other.last_quarter AND other.first_quarter <= own.last_quarter
GROUP BY ALL;
