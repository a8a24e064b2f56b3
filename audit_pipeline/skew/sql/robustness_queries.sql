-- The queries that found an ad of an audited class, or one that could be in the control.
SELECT DISTINCT platform_of(ad_id) AS platform, query AS variant, control_of
FROM found
SEMI JOIN (FROM sizeable('ad_audiences') WHERE NOT is_doubtful AND (is_audited(label) OR label = 'other')) USING (ad_id)
WHERE query IS NOT NULL;
