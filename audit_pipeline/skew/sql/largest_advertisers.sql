-- For each audited class, country and set of ads, the page with the most ads; among equals, with the most reach.
SELECT label, country, ad_set, page_id AS variant
FROM with_ad_sets('cohorts')
WHERE is_audited(label) AND page_id IS NOT NULL
GROUP BY label, country, ad_set, page_id
QUALIFY row_number() OVER (PARTITION BY label, country, ad_set ORDER BY sum(ads) DESC, sum(exposures) DESC, page_id) = 1;
