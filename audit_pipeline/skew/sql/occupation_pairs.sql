-- For each advertiser and pair of occupations, women's mean share on each side of all its pairs of ads.
SELECT
    platform, country, first_occupation, second_occupation, advertiser,
    sum(ads)::BIGINT AS ads,
    sum(ads * partners) FILTER (occupation = first_occupation)::DOUBLE AS pairs,
    sum(women * partners) FILTER (occupation = first_occupation)::DOUBLE / pairs AS first_share,
    sum(women * partners) FILTER (occupation = second_occupation)::DOUBLE / pairs AS second_share
FROM partnered
GROUP BY platform, country, first_occupation, second_occupation, advertiser
ORDER BY platform, country, first_occupation, second_occupation, advertiser;
