-- Each advertiser's sums on each side of each of the `events`.
SELECT
    platform, event, event_at, label, country, advertiser, control_kind,
    coalesce(stopped_at < event_at, false) AS is_before,
    started_at >= event_at AS is_after,
    count(*) AS ads,
    share_sum(COLUMNS('^(female|age_45_plus|unknown)_share'))::DOUBLE
FROM sizeable('ad_audiences'), events
WHERE NOT is_doubtful AND started_at IS NOT NULL AND (label NOT IN ('other', 'unclear') OR control_kind IS NOT NULL)
GROUP BY ALL
ORDER BY ALL;
