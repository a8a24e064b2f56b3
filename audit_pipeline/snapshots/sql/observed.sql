-- `observed`: one narrow row for each of `records`, with what it holds and how far its ad had got.
-- Lifetime totals only grow, so the four `grown_` figures tell which observation is the later where no clock does.
CREATE TEMP TABLE observed AS
SELECT
    source_sha256, position, place, records.ad_id, requested_at, is_text_suspect,
    -- An imported file may hold pages of several searches; a pulled one is of a single query.
    coalesce(records.search_terms, if(requested_at IS NOT NULL, sources.search_terms, NULL)) AS search_terms,
    list_concat(records.declared_categories, sources.declared_categories) AS declared_categories,
    has_categories, eu_total_reach, impressions_lower, impressions_upper, ungrouped_share,
    nullif(list_aggregate([cell.reach FOR cell IN cells], 'sum'), 0)::BIGINT AS counted,
    if(counted IS NOT NULL, list_aggregate(
        [cell.reach FOR cell IN cells IF cell.country IS NULL OR cell.country IN getvariable('eu')], 'sum'
    ), NULL)::BIGINT AS counted_in_eu,
    hash(cells) AS cells_hash,
    coalesce(eu_total_reach, counted) AS reach,
    reach AS grown_reach,
    impressions_lower AS grown_impressions,
    spend_lower AS grown_spend,
    CASE
        WHEN stopped_at IS NOT NULL THEN greatest(stopped_at::DATE - DATE '1970-01-01', 1)
        WHEN started_at IS NOT NULL THEN 0  -- It has not stopped yet.
    END AS grown_stop_day,
    coalesce(target_gender != 'all' OR target_age_min > 18 OR target_age_max < 65, false) AS is_narrowed,
    text IS NOT NULL AND NOT is_text_suspect AS has_body,
    text_status = 'present' AND NOT is_text_suspect AS has_text,
    page_id IS NOT NULL AS has_page,
    coalesce(created_at, started_at, stopped_at) IS NOT NULL AS has_dates,
    coalesce(byline, payer, beneficiary) IS NOT NULL AS has_funder,
    coalesce(spend_lower, impressions_lower, audience_size_lower) IS NOT NULL AS has_ranges,
    coalesce(publisher_platforms, languages) IS NOT NULL AS has_placement,
    len(cells) > 0 AS has_demographics,
    len(regions) > 0 AS has_regions,
    len(locations) > 0 OR target_gender IS NOT NULL OR coalesce(target_age_min, target_age_max) IS NOT NULL
        AS has_targeting,
    (has_demographics OR has_regions)
        AND coalesce(eu_total_reach, impressions_lower, spend_lower) IS NULL
        AND coalesce(stopped_at, requested_at) IS NULL AS is_side_table,
    -- The scripts that follow set these, for the ads that were seen more than once.
    1 AS rank,
    false AS is_tied
FROM records LEFT JOIN sources USING (source_sha256);
