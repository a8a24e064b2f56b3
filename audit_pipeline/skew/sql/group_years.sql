SELECT platform, label, subclass, start_year, count(*) AS ads
FROM members
JOIN ad_time_features ON ad = hash(ad_id)
GROUP BY ALL
