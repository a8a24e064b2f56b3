-- Each advertiser's sums by the period in which its ads started: a month, or a quarter if they span over two years.
CREATE TEMP VIEW dated AS FROM sizeable('ad_audiences') WHERE NOT is_doubtful AND started_at IS NOT NULL;

-- A list and not a join, since a join on so few keys cannot spill to disk.
SET VARIABLE quarterly_platforms = (
    SELECT list(platform)
    FROM (SELECT platform FROM dated GROUP BY ALL HAVING max(started_at) > min(started_at) + INTERVAL 731 DAY)
);

SELECT
    platform, label, country, period, date_trunc(period, started_at) AS period_start, advertiser, control_kind,
    count(*) AS ads,
    share_sum(COLUMNS('^(female|age_45_plus|unknown)_share'))::DOUBLE
FROM (SELECT *, if(list_contains(getvariable('quarterly_platforms'), platform), 'quarter', 'month') AS period FROM dated)
WHERE label NOT IN ('other', 'unclear') OR control_kind IS NOT NULL
GROUP BY ALL;
