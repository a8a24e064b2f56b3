-- What a slope needs of each advertiser in each stratum. The x is pay in doublings, and the y a group's share.
-- A share that the platform's age bands cut across is NULL, and so gets no rows.
WITH shares AS (
    UNPIVOT (SELECT * EXCLUDE (female_share, age_45_plus_share), female_share AS female, age_45_plus_share AS "45+" FROM compared_pay)
    ON female, "45+" INTO NAME audience_group VALUE share
)
SELECT
    platform, country, measure, audience_group, advertiser, stratum, currency, median_pay,
    count(*) AS ads,
    exact_sum(doublings) AS x,
    exact_sum(share) AS y,
    exact_sum(doublings * doublings) AS xx,
    exact_sum(doublings * share) AS xy
FROM shares
GROUP BY ALL
ORDER BY ALL;
