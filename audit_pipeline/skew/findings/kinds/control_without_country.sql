-- Ads whose source names no country have no control. To describe one advertiser, the ordinary ones among them will do.
CREATE TEMP VIEW ad_audiences AS
SELECT * REPLACE (
    if(country IS NULL AND label = 'other' AND NOT is_doubtful AND targeting <> 'narrowed', 'convenience', control_kind)
        AS control_kind
)
FROM audiences WHERE platform = getvariable('platform');
