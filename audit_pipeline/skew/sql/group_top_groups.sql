-- How many of each group's ads had each gender, and each age band, as their largest.
WITH pairs AS (
    SELECT platform, label, subclass, top_gender AS gender, top_age AS age, count(*) AS ad_count
    FROM members
    JOIN ad_skew ON ad = hash(ad_id)
    WHERE audience_doubt IS NULL
    GROUP BY ALL
)

SELECT
    platform, label, subclass, dimension, top_group,
    sum(ad_count)::BIGINT AS ads,
    ratio(sum(ad_count), sum(sum(ad_count)) OVER (PARTITION BY platform, label, subclass, dimension)) AS share_of_ads
FROM pairs UNPIVOT (top_group FOR dimension IN (gender, age))
GROUP BY platform, label, subclass, dimension, top_group
