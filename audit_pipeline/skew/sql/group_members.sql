-- What the group_*.sql scripts start from. A group is a class or a subclass on one platform, and an ad is in each of
-- its subclasses. A whole class has the subclass ''.
CREATE TEMP VIEW members AS
    SELECT ad_id, platform_of(ad_id) AS platform, label, '' AS subclass, is_doubtful, body_hash
    FROM ad_labels
    WHERE NOT getvariable('by_subclass')
    UNION ALL
    SELECT ad_id, platform_of(ad_id), label, unnest(subclasses), is_doubtful, body_hash
    FROM ad_labels
    WHERE getvariable('by_subclass') AND len(subclasses) > 0;

-- The members whose audience may go into a mean, from a table of each ad's make-up.
CREATE TEMP MACRO measured(skews) AS TABLE FROM members JOIN query_table(skews) USING (ad_id) WHERE audience_doubt IS NULL;
