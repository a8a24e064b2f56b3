-- Writes one platform's compared rows of `ad_audiences` as `unselected_label` would have made them, control included.
CREATE TEMP VIEW unselected AS
SELECT ad_audiences.* EXCLUDE (control_kind)
       REPLACE (unselected_label AS label, unselected_subclasses AS subclasses, false AS is_doubtful)
FROM ad_audiences JOIN ad_labels USING (ad_id) WHERE ad_audiences.platform = getvariable('platform');

CREATE TEMP VIEW relabelled AS FROM with_added_subclasses('unselected', 'jobs');

COPY (
    WITH compared AS NOT MATERIALIZED (FROM sizeable('relabelled'))
    SELECT * EXCLUDE (advertiser, market, first_quarter, last_quarter) FROM with_control('compared')
) TO (getvariable('target')) (FORMAT parquet);

SELECT true AS is_written;
