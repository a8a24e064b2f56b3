-- Each advertiser's sums in each set of ads, by what the ads targeted. They must disclose it, and admit some adult.
WITH cohorts AS (
    SELECT
        platform, country, label, subclasses, page_id, advertiser, targeting, area,
        target_gender, target_age_min, target_age_max,
        count(*) AS ads,
        share_sum(COLUMNS('^(fe)?male_|^age_45_plus_share|^unknown_share'))
    FROM sizeable('ad_audiences') JOIN ad_targeting USING (ad_id)
    WHERE NOT is_doubtful AND target_gender IS NOT NULL AND target_age_min IS NOT NULL AND target_age_max >= 18
    GROUP BY ALL
)
SELECT
    platform, level, label, subclass, page_id, country, ad_set, advertiser,
    target_gender, target_age_min, target_age_max,
    sum(ads)::BIGINT AS ads,
    sum(COLUMNS('^(fe)?male_|^age_45_plus_share|^unknown_share'))::DOUBLE
FROM with_levels('cohorts')
WHERE ad_set <> 'open'
GROUP BY ALL
ORDER BY ALL;
