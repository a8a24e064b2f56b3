-- How many of the control's advertisers ran openly targeted ads beside a class's, in one country.
WITH open_ads AS (
    FROM sizeable('ad_audiences')
    WHERE platform = getvariable('platform') AND country = getvariable('country')
          AND targeting = 'open' AND NOT is_doubtful
),
classes AS (SELECT *, 'open' AS ad_set FROM open_ads WHERE label = getvariable('label'))
SELECT count(DISTINCT advertiser) FROM control_beside('classes', 'open_ads');
