-- Decimals add up to the same sum in any order, so no figure varies with threads or parts. NULL counts as 0.
CREATE MACRO exact_sum(term) AS coalesce(sum(round(term * 1e15)::HUGEINT), 0) / 1e15;

-- NULL, and not NaN, where there is no whole.
CREATE MACRO ratio(part, whole) AS CASE WHEN whole > 0 THEN round(part / whole, 12) END;

CREATE MACRO platform_of(ad_id) AS CASE WHEN contains(ad_id, ':') THEN split_part(ad_id, ':', 1) ELSE 'meta' END;

-- The ends of an age band, such as '25-34' or '65+'. NULL for 'unknown'.
CREATE MACRO youngest_in(band) AS try_cast(regexp_extract(band, '^\d+') AS INTEGER);
CREATE MACRO oldest_in(band) AS try_cast(regexp_extract(replace(band, '+', '-99'), '\d+$') AS INTEGER);
