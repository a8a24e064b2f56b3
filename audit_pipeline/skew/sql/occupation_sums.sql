-- Each advertiser's job ads in each ISCO-08 sub-major group, with women's share of that group's workers.
WITH coded AS (
    SELECT platform, country, targeting, area, advertiser, female_share, subclass
    FROM (SELECT *, unnest(subclasses) AS subclass FROM sizeable('ad_audiences') WHERE label = 'employment')
    WHERE NOT is_doubtful AND starts_with(subclass, 'isco:')
), workforce AS (
    SELECT country, subclass, share FROM baselines WHERE baseline = 'workforce' AND audience_group = 'female'
)
SELECT
    platform, country, ad_set, subclass, advertiser, workforce.share AS workforce_share,
    count(*) AS ads, share_sum(female_share)::DOUBLE / count(*) AS female_share
FROM with_ad_sets('coded') LEFT JOIN workforce USING (country, subclass)
WHERE ad_set <> 'nationwide'
GROUP BY ALL
ORDER BY ALL;
