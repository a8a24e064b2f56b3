SELECT ad_id, country, reach, is_main_country FROM ad_audiences
WHERE label IN getvariable('audited') AND platform = getvariable('platform') AND is_large_enough AND targeting = 'open'
