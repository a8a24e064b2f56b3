-- Each group's mean share in every gender x age cell. An ad that lacks a cell counts as 0 in it.
WITH placed AS (
    SELECT ad_id, measured.platform, label, subclass, page_id, reach
    FROM measured(ad_skew) AS measured
    JOIN ads USING (ad_id)
),

advertisers AS MATERIALIZED (  -- Numbered, so that the long table of cells is grouped by something narrow.
    SELECT platform, label, subclass, page_id, count(*) AS ad_count, sum(reach) AS people, row_number() OVER () AS advertiser
    FROM placed
    GROUP BY platform, label, subclass, page_id
),

numbered AS (
    SELECT ad_id, advertiser
    FROM placed
    JOIN advertisers
        ON placed.platform = advertisers.platform AND placed.label = advertisers.label
        AND placed.subclass = advertisers.subclass AND placed.page_id IS NOT DISTINCT FROM advertisers.page_id
),

advertiser_cells AS (
    SELECT advertiser, gender, age, exact_sum(share) AS share_sum, sum(reach) AS reached
    FROM ad_demographics
    JOIN numbered USING (ad_id)
    GROUP BY ALL
),

cells AS (
    SELECT
        platform, label, subclass, gender, age,
        exact_sum(share_sum) AS by_ad,
        exact_sum(if(page_id IS NULL, 0, share_sum / ad_count)) AS by_advertiser,
        sum(reached) AS by_reach
    FROM advertiser_cells
    JOIN advertisers USING (advertiser)
    GROUP BY ALL
),

totals AS (
    SELECT platform, label, subclass, sum(ad_count) AS ad_count, count(page_id) AS pages, sum(people) AS people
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
