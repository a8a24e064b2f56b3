-- One row per ad. Each group of columns comes whole from the best observation that has it, so a date that is absent
-- there is not filled from an older one. Where none has it, the best one still gives what it has, such as the reason
-- for no text.
CREATE TEMP MACRO best(is_held, rank, fields) AS arg_min(fields, if(is_held, rank, rank + 2 ** 32));

WITH details AS (
    SELECT
        seen.ad_id,
        count(*) AS observations,
        list_sort(list_distinct(list(seen.search_terms))) AS search_terms,
        list_sort(list_distinct(flatten(list(seen.declared_categories)))) AS declared_categories,
        max(audience_doubt) AS audience_doubt,
        unnest(best(true, rank, struct_pack(source_sha256, position, requested_at, eu_total_reach))),
        unnest(best(has_text, rank, struct_pack(text_source_sha256 := source_sha256, text_position := position))),
        unnest(best(has_page, rank, struct_pack(
            page_id, page_name,
            page_source_sha256 := source_sha256, page_position := position
        ))),
        unnest(best(has_dates, rank, struct_pack(
            created_at, started_at, stopped_at,
            dates_source_sha256 := source_sha256, dates_position := position
        ))),
        unnest(best(has_funder, rank, struct_pack(
            byline, payer, beneficiary,
            funder_source_sha256 := source_sha256, funder_position := position
        ))),
        unnest(best(has_ranges, rank, struct_pack(
            currency, spend_lower, spend_upper, records.impressions_lower, impressions_upper,
            audience_size_lower, audience_size_upper,
            ranges_source_sha256 := source_sha256, ranges_position := position
        ))),
        unnest(best(has_placement, rank, struct_pack(
            publisher_platforms, languages,
            placement_source_sha256 := source_sha256, placement_position := position
        )))
    FROM observations AS seen JOIN records USING (source_sha256, position)
    GROUP BY seen.ad_id
)
-- Texts are long, so only the chosen ones are fetched.
SELECT
    details.*, text, link_title, link_description, link_caption, text_status, is_synthetic,
    coalesce(details.byline, details.payer) AS funder,
    platform_of(details.ad_id) AS platform,
    CASE WHEN NOT is_synthetic AND regexp_full_match(details.ad_id, '[0-9]+')
        THEN 'https://www.facebook.com/ads/library/?id=' || details.ad_id
    END AS library_url
FROM details
LEFT JOIN sources USING (source_sha256)
JOIN records ON records.source_sha256 = text_source_sha256 AND records.position = text_position;
