-- A country's compared open ads, cut down to what decides which of the control's advertisers ran beside a class.
SELECT DISTINCT label, country, control_kind, if(control_kind IS NULL, NULL, page_id) AS page_id,
       date_trunc('quarter', started_at)::TIMESTAMP AS started_at,
       date_trunc('quarter', stopped_at)::TIMESTAMP AS stopped_at
FROM ad_audiences
WHERE platform = getvariable('platform') AND country = getvariable('country')
      AND targeting = 'open' AND is_large_enough AND NOT is_doubtful
