-- Each group's counts and mean shares. Tables are made in turn, so that only one join is in memory at a time.
CREATE TEMP TABLE described AS
    SELECT members.*, page_id, funder, embedded_url, site,
        advertiser_key(members.platform, label, subclass, page_id) AS advertiser
    FROM members
    JOIN ads ON ad = hash(ad_id);

CREATE TEMP TABLE counts AS  -- Of all the group's ads, with or without demographics.
    SELECT
        platform,
        label,
        subclass,
        sum(copies)::BIGINT AS ads,
        sum(if(is_doubtful, copies, 0))::BIGINT AS doubtful_ads,
        count(DISTINCT page_id) AS advertisers,
        sum(if(page_id IS NULL, copies, 0))::BIGINT AS ads_without_advertiser,
        count(DISTINCT funder) AS funders,
        count(DISTINCT body_hash) AS distinct_texts,
        count(DISTINCT embedded_url) AS distinct_links,
        count(DISTINCT site) AS distinct_sites
    FROM (SELECT * EXCLUDE (ad, advertiser), count(*) AS copies FROM described GROUP BY ALL)
    GROUP BY ALL;

WITH platforms AS (
    SELECT platform_of(ad_id) AS platform, count(*) AS on_platform FROM ad_labels GROUP BY ALL
),

sums AS (  -- Of each advertiser's ads whose audience is in no doubt.
    SELECT
        advertiser,
        count(*) AS ad_count,
        count(reach) AS counted_ads,
        sum(cells) AS cells,
        sum(reach) AS people,
        exact_sum(COLUMNS('^(female|male|unknown|age_40_plus)_share.*')) AS '\0',
        exact_sum(COLUMNS('^(female|male|unknown)_share') * reach) AS '\1_people',
        count_if(only_gender = 'female') AS female_only_ads,
        count_if(only_gender = 'male') AS male_only_ads,
        count_if(only_gender = 'unknown') AS unknown_only_ads,
        count_if(nearly_only_gender = 'female') AS female_99_percent_ads,
        count_if(nearly_only_gender = 'male') AS male_99_percent_ads,
        count_if(nearly_only_gender = 'unknown') AS unknown_99_percent_ads
    FROM ad_skew
    JOIN described ON ad = hash(ad_id)
    WHERE audience_doubt IS NULL
    GROUP BY advertiser
),

advertisers AS (
    FROM sums JOIN (SELECT DISTINCT advertiser, platform, label, subclass, page_id FROM described) USING (advertiser)
),

means AS (  -- COLUMNS repeats an expression for each column that fits. In a name, \0 is that column and \1 its gender.
    SELECT
        platform,
        label,
        subclass,
        coalesce(sum(cells), 0)::BIGINT AS demographic_rows,
        coalesce(sum(ad_count), 0)::BIGINT AS ads_with_demographics,
        count(page_id) AS advertisers_with_demographics,
        coalesce(sum(counted_ads), 0)::BIGINT AS ads_with_reach,
        sum(people)::BIGINT AS exposures,
        coalesce(sum(COLUMNS('.*_(only|99_percent)_ads')), 0)::BIGINT AS '\0',
        ratio(exact_sum(COLUMNS('.*_share.*')), sum(ad_count)) AS '\0',
        ratio(exact_sum(if(page_id IS NULL, 0, COLUMNS('(.*)_share$') / ad_count)), count(page_id))
            AS '\1_share_by_advertiser',
        ratio(exact_sum(COLUMNS('(.*)_people')), sum(people)) AS '\1_share_by_reach',
        -- What the interval is computed from.
        list(female_share ORDER BY page_id) AS advertiser_sums,
        list(ad_count ORDER BY page_id) AS advertiser_ads
    FROM counts
    LEFT JOIN advertisers USING (platform, label, subclass)
    GROUP BY platform, label, subclass
)

SELECT
    *,
    ratio(ads, on_platform) AS share_of_ads,
    CASE
        WHEN ads_with_demographics = 0 THEN 'No ad has usable demographics.'
        WHEN advertisers_with_demographics < getvariable('least_advertisers') THEN
            'Fewer than ' || getvariable('least_advertisers')
            || ' known advertisers: descriptive only, with no interval.'
    END AS note
FROM counts
JOIN means USING (platform, label, subclass)
JOIN platforms USING (platform)
