-- One row per ad. Each group of columns comes whole from the best observation that has it, so a date that is absent
-- there is not filled from an older one. Where none has it, the best one still gives what it has, such as the reason
-- for no text.
CREATE TEMP TABLE sightings AS
SELECT
    ad_id,
    count(*) AS observations,
    list_sort(list_distinct(list(DISTINCT search_terms))) AS search_terms,
    list_sort(list_distinct(flatten(list(DISTINCT declared_categories)))) AS declared_categories,
    max(audience_doubt) AS audience_doubt,
    coalesce(min(rank) FILTER (has_text), 1) AS text_rank,
    coalesce(min(rank) FILTER (has_page), 1) AS page_rank,
    coalesce(min(rank) FILTER (has_dates), 1) AS dates_rank,
    coalesce(min(rank) FILTER (has_funder), 1) AS funder_rank,
    coalesce(min(rank) FILTER (has_ranges), 1) AS ranges_rank,
    coalesce(min(rank) FILTER (has_placement), 1) AS placement_rank
FROM observations GROUP BY ad_id;

CREATE TEMP TABLE details AS
WITH used AS (
    SELECT source_sha256, position, requested_at, COLUMNS('rank$')
    FROM observations JOIN sightings USING (ad_id)
    WHERE rank IN (1, text_rank, page_rank, dates_rank, funder_rank, ranges_rank, placement_rank)
)
SELECT
    ad_id,
    any_value(COLUMNS(['source_sha256', 'position', 'requested_at', 'eu_total_reach'])) FILTER (rank = 1),
    any_value(COLUMNS(['page_id', 'page_name'])) FILTER (rank = page_rank),
    any_value(COLUMNS(['created_at', 'started_at', 'stopped_at'])) FILTER (rank = dates_rank),
    any_value(COLUMNS(['byline', 'payer', 'beneficiary'])) FILTER (rank = funder_rank),
    any_value(COLUMNS('currency|_lower|_upper')) FILTER (rank = ranges_rank),
    any_value(COLUMNS(['publisher_platforms', 'languages'])) FILTER (rank = placement_rank),
    -- The record behind each group, as in `page_source_sha256` and `page_position`.
    any_value(if(rank = COLUMNS('(.+)_rank'), source_sha256, NULL)) AS "\1_source_sha256",
    any_value(if(rank = COLUMNS('(.+)_rank'), position, NULL)) AS "\1_position"
FROM records JOIN used USING (source_sha256, position)
GROUP BY ad_id;

-- Texts are long, so only the chosen ones are fetched.
SELECT
    details.*, observations, sightings.search_terms, sightings.declared_categories, audience_doubt,
    text, link_title, link_description, link_caption, text_status, is_synthetic,
    coalesce(details.byline, details.payer) AS funder,
    platform_of(details.ad_id) AS platform,
    CASE WHEN NOT is_synthetic AND regexp_full_match(details.ad_id, '[0-9]+')
        THEN 'https://www.facebook.com/ads/library/?id=' || details.ad_id
    END AS library_url
FROM details
JOIN sightings USING (ad_id)
LEFT JOIN sources USING (source_sha256)
JOIN records ON records.source_sha256 = text_source_sha256 AND records.position = text_position;
