-- Each ad's targeting, from the best observation that has any.
SELECT
    ad_id, source_sha256, position, target_gender, target_age_min, target_age_max,
    if(len(locations) > 0, len([area FOR area IN locations IF area.is_excluded]), NULL) AS excluded_locations,
    len(locations) - excluded_locations AS included_locations
FROM records SEMI JOIN (
    SELECT DISTINCT ON (ad_id) source_sha256, position FROM observations WHERE has_targeting ORDER BY rank
) USING (source_sha256, position);
