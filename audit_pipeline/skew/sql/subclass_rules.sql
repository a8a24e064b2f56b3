-- How many of each advertiser's ads under-reach each group: in each subclass, and, under none, in the whole country.
CREATE TEMP MACRO under_reaching(share, residents) AS sum((share < getvariable('least_rate') * residents)::INTEGER);

WITH residents AS (
    PIVOT (FROM baselines WHERE baseline = 'population')
    ON audience_group IN ('female', 'male', '18-24', '25-34', '35-44', '45-54', '55-64', '65+')
    USING first(share) GROUP BY country
), cohorts AS (
    SELECT
        platform, label, subclasses, country, advertiser,
        count(*) AS ads,
        max(COLUMNS('^female_\d')), -- Only to show which bands the platform cuts across.
        under_reaching(female_share, "female") AS "under female",
        under_reaching(1 - female_share, "male") AS "under male",
        under_reaching(female_18_24 + male_18_24, "18-24") AS "under 18-24",
        under_reaching(female_25_34 + male_25_34, "25-34") AS "under 25-34",
        under_reaching(female_35_44 + male_35_44, "35-44") AS "under 35-44",
        under_reaching(female_45_54 + male_45_54, "45-54") AS "under 45-54",
        under_reaching(female_55_64 + male_55_64, "55-64") AS "under 55-64",
        under_reaching(female_65_plus + male_65_plus, "65+") AS "under 65+"
    FROM sizeable('ad_audiences') LEFT JOIN residents USING (country)
    WHERE NOT is_doubtful
    GROUP BY ALL
)
SELECT
    platform, label, subclass, country, advertiser,
    sum(ads)::BIGINT AS ads, max(COLUMNS('^female_\d')), sum(COLUMNS('^under '))::DOUBLE
FROM (SELECT *, unnest(list_append(subclasses, NULL)) AS subclass FROM cohorts)
GROUP BY ALL
ORDER BY ALL;
