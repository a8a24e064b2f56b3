-- The sums of each advertiser's ads that every variation treats alike. `only_query` is the one that alone found them.
WITH found_once AS (
    SELECT DISTINCT ad_id, query AS only_query
    FROM (FROM found WHERE query IS NOT NULL) AS own
    ANTI JOIN found AS other ON own.ad_id = other.ad_id AND own.query IS DISTINCT FROM other.query
), labelled AS (
    SELECT *, greatest(UNPACK(is_audited(COLUMNS('label$')))) AS may_be_audited,
        greatest(UNPACK(COLUMNS('label$') = 'other')) AS may_be_ordinary
    FROM sizeable('ad_audiences') JOIN ad_mode_labels USING (ad_id)
)
SELECT
    platform, country, advertiser, targeting, area, is_from_control_query, first_quarter, last_quarter,
    if(is_doubtful, 'unclear', label) AS label, COLUMNS('_label$'), only_query,
    count(*) AS ads,
    coalesce(sum(reach), 0)::BIGINT AS exposures,
    share_sum(COLUMNS('^(female|age_45_plus)_share'))
FROM labelled LEFT JOIN found_once USING (ad_id)
WHERE may_be_audited OR (may_be_ordinary AND country IS NOT NULL)
GROUP BY ALL;
