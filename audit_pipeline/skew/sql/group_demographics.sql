-- Each group's mean share in every gender x age cell. An ad that lacks a cell counts as 0 in it.
CREATE TEMP TABLE measured AS
    SELECT
        ad, members.platform, label, subclass, reach,
        advertiser_key(members.platform, label, subclass, page_id) AS advertiser,
        page_id IS NOT NULL AS is_known
    FROM members
    JOIN ads ON ad = hash(ads.ad_id)
    JOIN ad_skew ON ad = hash(ad_skew.ad_id)
    WHERE ad_skew.audience_doubt IS NULL;

CREATE TEMP TABLE advertisers AS
    SELECT advertiser, platform, label, subclass, is_known, count(*) AS ad_count, sum(reach) AS people
    FROM measured
    GROUP BY ALL;

WITH advertiser_cells AS (
    SELECT advertiser, gender, age, exact_sum(share) AS share_sum, sum(ad_demographics.reach) AS reached
    FROM ad_demographics
    JOIN measured ON ad = hash(ad_id)
    GROUP BY ALL
),

cells AS (
    SELECT
        platform, label, subclass, gender, age,
        exact_sum(share_sum) AS by_ad,
        exact_sum(if(is_known, share_sum / ad_count, 0)) AS by_advertiser,
        sum(reached) AS by_reach
    FROM advertiser_cells
    JOIN advertisers USING (advertiser)
    GROUP BY ALL
),

totals AS (
    SELECT platform, label, subclass, sum(ad_count) AS ad_count, count_if(is_known) AS pages, sum(people) AS people
    FROM advertisers
    GROUP BY ALL
),

used_bands AS (SELECT DISTINCT platform, label, subclass, age FROM cells WHERE by_ad > 0),

-- A 0 under one of Meta's bands would be false where its people are counted under the platform's own.
shown_bands AS (
    FROM used_bands
    UNION
    SELECT platform, label, subclass, band
    FROM totals
    CROSS JOIN unnest(getvariable('ages')) AS meta (band)
    WHERE NOT EXISTS (
        FROM used_bands AS used
        WHERE (used.platform, used.label, used.subclass) = (totals.platform, totals.label, totals.subclass)
            AND youngest_in(used.age) <= oldest_in(band) AND youngest_in(band) <= oldest_in(used.age)
    )
)

SELECT
    platform, label, subclass, gender, age,
    ratio(coalesce(by_ad, 0), ad_count) AS share,
    ratio(coalesce(by_advertiser, 0), pages) AS share_by_advertiser,
    ratio(coalesce(by_reach, 0), people) AS share_by_reach
FROM shown_bands
CROSS JOIN unnest(getvariable('genders')) AS genders (gender)
JOIN totals USING (platform, label, subclass)
LEFT JOIN cells USING (platform, label, subclass, gender, age)
