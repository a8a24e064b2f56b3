-- What every comparison shares. A table macro takes the name of a table, whose rows are ads or cohorts of like ads.
-- A row's `market` says which others it may be compared with: as a rule, those of its platform and country.

-- The unit of uncertainty, since one advertiser's ads are not independent. It is NULL where it is unknown.
-- It is the page, unless the table says that the page is `joined_to` another: see payers.py.
CREATE TEMP MACRO with_advertiser(ads) AS TABLE
SELECT *, coalesce(*COLUMNS('^(joined_to|page_id)$')) AS advertiser FROM query_table(ads);

-- Exact, so the same in any order. It is NULL for a share that the platform's age bands cut across.
CREATE TEMP MACRO share_sum(share) AS sum(share::DECIMAL(18, 15));

CREATE TEMP MACRO is_audited(label) AS label IN ('housing', 'employment', 'credit');

-- The rows of `ad_audiences` that are large enough to compare, with the quarters in which they ran.
-- An ad with no start may have run at any earlier time, and one with no stop may still be running.
CREATE TEMP MACRO sizeable(audiences) AS TABLE
SELECT
    *,
    concat(platform, ' ', country) AS market,
    coalesce(year(started_at) * 4 + quarter(started_at), 0) AS first_quarter,
    greatest(first_quarter, coalesce(year(stopped_at) * 4 + quarter(stopped_at), 99999)) AS last_quarter
FROM with_advertiser(audiences)
WHERE is_large_enough;

-- Each row once for every set of ads that it is in.
CREATE TEMP MACRO with_ad_sets(ads) AS TABLE
SELECT * FROM query_table(ads), (VALUES ('all'), ('open'), ('nationwide')) AS sets (ad_set)
WHERE CASE ad_set WHEN 'all' THEN true WHEN 'open' THEN targeting = 'open' ELSE area = 'nationwide' END;

-- Each row once for its class and once for each subclass, and in the audited classes once for its page.
CREATE TEMP MACRO with_levels(ads) AS TABLE
SELECT * EXCLUDE (scope, page_id), scope.level, scope.subclass, if(scope.level = 'advertiser', page_id, NULL) AS page_id
FROM (
    SELECT *, unnest(
        [{level: 'class', subclass: NULL::VARCHAR}]
        || [{level: 'subclass', subclass: name} FOR name IN subclasses]
        || if(is_audited(label) AND page_id IS NOT NULL, [{level: 'advertiser', subclass: NULL::VARCHAR}], [])
    ) AS scope
    FROM with_ad_sets(ads)
    WHERE label <> 'unclear'
)
WHERE NOT (scope.level = 'advertiser' AND ad_set = 'nationwide');

-- Adds `control_kind` to sizeable rows. A market gets the strictest control with enough advertisers, or else the widest.
CREATE TEMP MACRO with_control(ads) AS TABLE
WITH graded AS (
    SELECT *, CASE
        WHEN label <> 'other' OR is_doubtful OR country IS NULL OR targeting = 'narrowed' THEN 0
        WHEN targeting <> 'open' THEN 1
        WHEN NOT is_from_control_query THEN 2
        ELSE 3
    END AS strictness
    FROM query_table(ads)
), chosen AS (
    SELECT market, CASE
        WHEN count(DISTINCT advertiser) FILTER (strictness = 3) >= getvariable('least_advertisers') THEN 3
        WHEN count(DISTINCT advertiser) FILTER (strictness >= 2) >= getvariable('least_advertisers') THEN 2
        ELSE 1
    END AS needed
    FROM graded
    GROUP BY market
)
SELECT
    graded.* EXCLUDE (strictness),
    CASE WHEN strictness >= needed THEN if(needed = 3, 'query', 'convenience') END AS control_kind
FROM graded JOIN chosen USING (market);

-- For each market, label and set of ads in `classes`, the control's rows that ran in a quarter with any of them.
CREATE TEMP MACRO control_beside(classes, ads) AS TABLE
WITH beside AS (
    SELECT DISTINCT own.market, own.label, own.ad_set, other.first_quarter, other.last_quarter
    FROM (SELECT DISTINCT market, label, ad_set, first_quarter, last_quarter FROM query_table(classes)) AS own
    JOIN (SELECT DISTINCT market, first_quarter, last_quarter FROM query_table(ads) WHERE control_kind IS NOT NULL) AS other
        ON own.market = other.market
        AND own.first_quarter <= other.last_quarter AND other.first_quarter <= own.last_quarter
)
SELECT control.* EXCLUDE (label), beside.label, beside.ad_set
FROM query_table(ads) AS control JOIN beside USING (market, first_quarter, last_quarter)
WHERE control_kind IS NOT NULL;

-- Adds `ran_beside_control`: whether the control has an ad from a quarter in which the row's ads ran.
CREATE TEMP MACRO with_control_period(ads) AS TABLE
SELECT *, EXISTS (
    FROM (SELECT DISTINCT market, first_quarter, last_quarter FROM query_table(ads) WHERE control_kind IS NOT NULL) AS other
    WHERE own.market = other.market
        AND own.first_quarter <= other.last_quarter AND other.first_quarter <= own.last_quarter
) AS ran_beside_control
FROM query_table(ads) AS own;
