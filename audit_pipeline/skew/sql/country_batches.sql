-- The countries, in batches whose sums fit in memory. No figure rests on two countries, and '' stands for none.
WITH sized AS (
    SELECT coalesce(country, '') AS name, sum(count(DISTINCT page_id)) OVER (ORDER BY name) AS pages_so_far
    FROM audiences
    GROUP BY name
)
SELECT list(name ORDER BY name) AS countries FROM sized GROUP BY pages_so_far // 15000 ORDER BY ALL;
