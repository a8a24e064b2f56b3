SELECT ad_id, country, reach, is_main_country, targeting, female_share, age_45_plus_share, subclasses AS compared_as
FROM ad_audiences WHERE label IN getvariable('audited') AND platform = getvariable('platform') AND is_large_enough
