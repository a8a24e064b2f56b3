-- Each advertiser's sums by the period in which its ads started: a month, or a quarter if they span over two years.
WITH dated AS NOT MATERIALIZED (
    FROM sizeable('ad_audiences') WHERE NOT is_doubtful AND started_at IS NOT NULL
), periods AS (
    SELECT platform, if(max(started_at) > min(started_at) + INTERVAL 731 DAY, 'quarter', 'month') AS period
    FROM dated
    GROUP BY ALL
)
SELECT
    platform, label, country, period, date_trunc(period, started_at) AS period_start, advertiser, control_kind,
    count(*) AS ads,
    share_sum(COLUMNS('^(female|age_45_plus|unknown)_share'))::DOUBLE
FROM dated JOIN periods USING (platform)
WHERE label NOT IN ('other', 'unclear') OR control_kind IS NOT NULL
GROUP BY ALL;
