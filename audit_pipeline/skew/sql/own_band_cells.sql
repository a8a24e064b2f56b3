-- One platform's audiences, with their cells in its own age bands. `bands` gives each age and gender its cell.
CREATE TEMP TABLE own_cells AS
PIVOT (
    SELECT
        ad_id, country, cell,
        ratio(share_sum(share), sum(share_sum(share)) OVER (PARTITION BY ad_id, country)) AS share
    FROM ad_demographics JOIN bands USING (age, gender)
    WHERE platform_of(ad_id) = getvariable('own_platform')
    GROUP BY ad_id, country, cell
) ON cell USING first(share);

CREATE TEMP VIEW audiences AS
SELECT ads.*, own_cells.* EXCLUDE (ad_id, country)
FROM (SELECT COLUMNS(lambda name: NOT regexp_matches(name, 'male_\d')) FROM ad_audiences) AS ads
JOIN own_cells ON ads.ad_id = own_cells.ad_id AND ads.country IS NOT DISTINCT FROM own_cells.country;
