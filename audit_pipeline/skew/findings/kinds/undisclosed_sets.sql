-- The classes and subclasses in which most of the compared ads do not disclose their targeting.
SELECT label, subclass, country, bool_or(targeting <> 'undisclosed') AS is_mixed
FROM (
    SELECT label, country, targeting, unnest(list_append(subclasses, NULL)) AS subclass FROM ad_audiences
    WHERE platform = getvariable('platform') AND label IN getvariable('audited') AND is_large_enough AND NOT is_doubtful
)
GROUP BY ALL HAVING 2 * count_if(targeting = 'undisclosed') > count(*)
