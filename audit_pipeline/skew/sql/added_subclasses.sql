-- What an ad is compared as, besides its label's subclasses. skew/subclass_names.py has the same prefixes.
CREATE TEMP MACRO with_added_subclasses(ads, jobs) AS TABLE
SELECT own.* REPLACE (
    own.subclasses
    || coalesce(topics, [])
    || [name FOR name IN ['occupation:' || job.occupation, 'isco:' || job.isco_sub_major] IF name IS NOT NULL]
    AS subclasses
)
FROM query_table(ads) AS own
LEFT JOIN query_table(jobs) AS job USING (ad_id)
LEFT JOIN (SELECT ad_id, list(topic ORDER BY topic) AS topics FROM ad_topics GROUP BY ad_id) USING (ad_id);
