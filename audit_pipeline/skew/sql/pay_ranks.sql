-- One row per ranking, cut-off and advertiser, with the sums that its exposures and tests come from. A ranking holds
-- one platform's job ads of one country, currency and pay period. Ads of unknown advertisers move as one block.
WITH paid AS (
    SELECT
        platform, country, pay_currency, pay_period,
        coalesce(*COLUMNS('^(joined_to|page_id)$')) AS page_id,  -- Pages that share a payer count as one.
        coalesce((pay_lower + pay_upper) / 2, pay_lower, pay_upper) AS pay,
        -- NULL where a platform's own age bands cut across the group.
        female_share AS "share female",
        1 - female_share AS "share male",
        female_18_24 + male_18_24 AS "share 18-24",
        female_25_34 + male_25_34 AS "share 25-34",
        female_35_44 + male_35_44 AS "share 35-44",
        female_45_54 + male_45_54 AS "share 45-54",
        female_55_64 + male_55_64 AS "share 55-64",
        female_65_plus + male_65_plus AS "share 65+"
    FROM ad_audiences
    JOIN ad_jobs USING (ad_id)
    WHERE is_large_enough AND NOT is_doubtful AND pay IS NOT NULL
),

placed AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY platform, country, pay_currency, pay_period ORDER BY pay DESC) AS place,
        pay = max(pay) OVER (PARTITION BY platform, country, pay_currency, pay_period, page_id) AS is_best_paid
    FROM paid
),

weighted AS (  -- 1 / log2(place + 1) down to place k. Ads with equal pay share their places' weights equally.
    SELECT *, sum(if(place <= top_k, 1 / log2(place + 1), 0)::DECIMAL(18, 15)) OVER tied / count(*) OVER tied AS weight
    FROM placed
    CROSS JOIN unnest(getvariable('cut_offs')) AS cut_offs (top_k)
    WINDOW tied AS (PARTITION BY platform, country, pay_currency, pay_period, top_k, pay)
)

SELECT
    platform, country, pay_currency, pay_period, top_k, page_id,
    count(*) AS ads,
    exact_sum(weight) AS weight,
    max(pay) AS best_pay,
    min(pay) AS least_pay,
    min(pay) FILTER (weight > 0) AS least_top_pay,
    -- COLUMNS repeats an expression for each group, which \1 names.
    count(COLUMNS('^share (.*)')) > 0 AS 'has \1',
    exact_sum(COLUMNS('^share (.*)')) AS 'overall \1',
    exact_sum(COLUMNS('^share (.*)') * weight) AS 'top \1',
    ratio(exact_sum(if(is_best_paid, COLUMNS('^share (.*)'), 0)), count_if(is_best_paid)) AS 'best \1'
FROM weighted
GROUP BY platform, country, pay_currency, pay_period, top_k, page_id
ORDER BY best_pay DESC, page_id DESC
