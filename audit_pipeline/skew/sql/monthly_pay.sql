-- Openly targeted job ads with their pay on one scale per country: a month's work, in one currency.
CREATE TEMP VIEW stated_pay AS
SELECT
    ad_id, platform, country, advertiser, female_share, age_45_plus_share,
    coalesce(occupation, isco_sub_major) AS occupation,
    -- A sign that several currencies share is taken as the country's own.
    coalesce(pay_currency, CASE
        WHEN contains(lower(pay_currency_sign), 'kr') THEN MAP {'DK': 'DKK', 'NO': 'NOK', 'SE': 'SEK', 'IS': 'ISK'}[country]
        WHEN regexp_matches(pay_currency_sign, '(?i)\$|dollar') THEN MAP {'US': 'USD', 'CA': 'CAD'}[country]
    END) AS currency,
    -- A week is five days or shifts of eight hours.
    coalesce((pay_lower + pay_upper) / 2, pay_lower, pay_upper)
        * MAP {'hour': 2080, 'shift': 260, 'day': 260, 'week': 52, 'month': 12, 'year': 1}[pay_period] / 12 AS pay
FROM sizeable('ad_audiences') JOIN ad_jobs USING (ad_id)
WHERE label = 'employment' AND NOT is_doubtful AND targeting = 'open' AND country IS NOT NULL
    AND pay > 0 AND currency IS NOT NULL;

-- Pay far from the middle advertiser's is most often a bonus, or a period that was misread.
CREATE TEMP VIEW monthly_pay AS
WITH advertisers AS (
    SELECT platform, country, currency, advertiser, median(pay) AS pay FROM stated_pay GROUP BY ALL
), scales AS (
    SELECT platform, country, currency, median(pay) AS median_pay, count(*) AS users FROM advertisers GROUP BY ALL
), commonest AS (
    FROM scales QUALIFY row_number() OVER (PARTITION BY platform, country ORDER BY users DESC, currency) = 1
)
SELECT *, log2(pay / median_pay) AS doublings
FROM stated_pay JOIN commonest USING (platform, country, currency)
WHERE pay BETWEEN median_pay / 4 AND median_pay * 4;

-- Each ad once overall, and once more within its occupation if another ad for it states other pay.
CREATE TEMP VIEW compared_pay AS
SELECT *, 'pay_slope' AS measure, '' AS stratum FROM monthly_pay
UNION ALL
SELECT *, 'pay_slope_within_occupation', occupation FROM monthly_pay WHERE occupation IS NOT NULL
WINDOW same_occupation AS (PARTITION BY platform, country, occupation)
QUALIFY min(pay) OVER same_occupation < max(pay) OVER same_occupation;
