-- For each audited class, country and set of ads, the advertiser with the most ads; among equals, with the most reach.
SELECT label, country, ad_set, advertiser AS variant
FROM with_ad_sets('cohorts')
WHERE is_audited(label) AND advertiser IS NOT NULL
GROUP BY label, country, ad_set, advertiser
QUALIFY row_number() OVER (PARTITION BY label, country, ad_set ORDER BY sum(ads) DESC, sum(exposures) DESC, advertiser) = 1;
