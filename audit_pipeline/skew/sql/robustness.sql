-- Each advertiser's sums in the audited classes and in their controls, which are chosen afresh under each change.
-- A change is one variation in one country, and so a market of its own. It may be for one class and set of ads only.
WITH changed AS (
    SELECT
        market, changes.ad_set AS only_ad_set,
        cohorts.* REPLACE (
            CASE if(variation = 'mode', variant, NULL)
                WHEN 'default' THEN default_label
                WHEN 'encoder' THEN encoder_label
                WHEN 'naive_bayes' THEN naive_bayes_label
                WHEN 'rules' THEN rules_label
                WHEN 'strict' THEN strict_label
                ELSE cohorts.label
            END AS label,
            is_from_control_query AND control_of IS DISTINCT FROM cohorts.country AS is_from_control_query
        ),
        false AS is_doubtful
    FROM cohorts JOIN changes ON cohorts.country IS NOT DISTINCT FROM changes.country
    WHERE CASE variation
        WHEN 'without_query' THEN only_query IS DISTINCT FROM variant
        WHEN 'without_advertiser'
            THEN cohorts.label = 'other' OR (cohorts.label = changes.label AND advertiser IS DISTINCT FROM variant)
        ELSE true
    END
),
controlled AS MATERIALIZED (FROM with_control('changed') WHERE is_audited(label) OR control_kind IS NOT NULL),
classes AS (FROM with_ad_sets('controlled') WHERE is_audited(label) AND ad_set = coalesce(only_ad_set, ad_set))
SELECT
    market, label, country, ad_set, advertiser, control_kind,
    sum(ads)::BIGINT AS ads,
    sum(COLUMNS('_share$'))::DOUBLE
FROM (FROM classes UNION ALL BY NAME FROM control_beside('classes', 'controlled'))
GROUP BY ALL;
