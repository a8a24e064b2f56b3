-- Each platform gets, in each country, the strictest control that has enough advertisers: the open ads that the control
-- query found, or else all open ads. Where neither has, there is no row, and it gets every ad that is not narrowed.
CREATE TEMP VIEW open_ads AS
    SELECT ad_id, coalesce(joined_to, page_id) AS advertiser
    FROM targeted JOIN ad_labels USING (ad_id) JOIN ads USING (ad_id) LEFT JOIN joined USING (page_id)
    WHERE targeting = 'open' AND label = 'other' AND NOT is_doubtful AND audience_doubt IS NULL;

CREATE TEMP VIEW open_cells AS FROM ad_demographics JOIN open_ads USING (ad_id);

SELECT
    platform_of(ad_id) AS platform,
    country,
    if(count(DISTINCT advertiser) FILTER (is_queried) >= getvariable('least_advertisers'), 'queried', 'open') AS control
FROM deliveries('open_cells')
JOIN open_ads USING (ad_id)
LEFT JOIN queried USING (ad_id, country)
WHERE country IS NOT NULL AND is_large(reach, compared_share)
GROUP BY platform, country
HAVING count(DISTINCT advertiser) >= getvariable('least_advertisers')
