SELECT platform, label, subclass, start_year, count(*) AS ads
FROM members
JOIN ad_time_features USING (ad_id)
GROUP BY ALL
