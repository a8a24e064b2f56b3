-- Every observation, and why the audience that its ad is given may not be its audience.
WITH latest AS (
    SELECT
        ad_id,
        min(rank) FILTER (has_demographics) AS audience_rank,
        arg_min(eu_total_reach, rank) AS total,  -- arg_min passes over NULLs.
        arg_min(grown_impressions, rank) AS impressions,
        bool_or(has_body) AS has_any_body
    FROM observed GROUP BY ad_id
)
SELECT
    source_sha256, position, place, ad_id, rank, requested_at, search_terms,
    list_sort(list_distinct(declared_categories)) AS declared_categories,
    reach, impressions_lower,
    -- A title that is left when the body has been removed must not displace that body.
    has_text AND (has_body OR NOT has_any_body) AS has_text,
    has_page, has_dates, has_funder, has_ranges, has_placement, has_demographics, has_regions, has_targeting,
    has_categories, is_text_suspect,
    CASE
        WHEN rank IS DISTINCT FROM audience_rank THEN NULL
        WHEN is_tied THEN 'tie'
        -- Meta's own counts sum to between 0.95 and 1.06 of its total, and those of a tiny ad stray by a few people
        -- more. They may take in countries that the EU's total leaves out, so only those in the EU can be too many.
        WHEN counted < (0.9 * total - 5) * (1 - coalesce(ungrouped_share, 0)) OR counted_in_eu > 1.15 * total + 5
            THEN 'far_from_total'
        -- Counts are quoted with their own size. Shares are quoted with the ad's latest impressions.
        WHEN counted IS NULL AND impressions_upper < 0.9 * latest.impressions THEN 'outdated'
    END AS audience_doubt
FROM observed JOIN latest USING (ad_id);
