-- What the group_*.sql scripts start from. A group is a class or a subclass on one platform, and an ad is in each of
-- its subclasses and topics. A whole class has the subclass ''.
-- Ads are matched by the 64-bit hash of their id, since millions of ids as text do not fit in a join's memory.
CREATE TEMP VIEW members AS
    SELECT hash(ad_id) AS ad, platform_of(ad_id) AS platform, label, '' AS subclass, is_doubtful, body_hash
    FROM ad_labels
    WHERE NOT getvariable('by_subclass')
    UNION ALL
    SELECT hash(ad_id), platform_of(ad_id), label, unnest(subclasses), is_doubtful, body_hash
    FROM ad_labels
    WHERE getvariable('by_subclass') AND len(subclasses) > 0
    UNION ALL
    SELECT hash(ad_id), platform_of(ad_id), label, topic, is_doubtful, body_hash
    FROM ad_topics JOIN ad_labels USING (ad_id);

-- One number for each advertiser in each group. Ads of unknown advertisers share one.
CREATE TEMP MACRO advertiser_key(platform, label, subclass, page_id) AS
    hash(concat_ws('/', platform, label, subclass, page_id));
