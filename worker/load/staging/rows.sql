-- name: watermark_of_text
-- Inferred times are text, and may differ in zone or be finer than a timestamptz.
CASE WHEN {{text}} ~ '^\d{4}-\d\d-\d\d'
     THEN extract(epoch FROM regexp_replace({{text}}, '\.\d+', '')::timestamptz)
          + coalesce(substring({{text}} FROM '\.\d+')::numeric, 0)
     WHEN {{text}} ~ '^-?\d+(\.\d+)?$' THEN {{text}}::numeric END

-- name: find_repeated_key
SELECT to_json(left(ROW({{key}})::text, 200)) FROM {{rows}} GROUP BY {{key}} HAVING count(*) > 1 LIMIT 1

-- name: find_conflicting_key
SELECT to_json(left(ROW({{key}})::text, 200))
FROM (SELECT *, count(*) OVER (PARTITION BY {{key}}) AS _tidemark_copies FROM {{rows}}) s
WHERE _tidemark_copies > 1 GROUP BY {{key}} HAVING count(DISTINCT {{print}}) > 1 LIMIT 1

-- name: delete_older_versions
DELETE FROM {{rows}} WHERE ctid = ANY (ARRAY(
    SELECT tid FROM (
        SELECT s.ctid AS tid,
               row_number() OVER (PARTITION BY {{key}} ORDER BY {{newest_first}}) AS version
        FROM {{rows}} s
        WHERE ({{key}}) IN (SELECT {{key}} FROM {{rows}} s GROUP BY {{key}} HAVING count(*) > 1)) versions
    WHERE version > 1))

-- name: delete_overlap
-- Equal rows have equal watermarks, so a series that reads one of them reads them all. The true
-- number of copies in a listing is therefore what one series saw, and not the sum.
DELETE FROM {{rows}} WHERE ctid = ANY (ARRAY(
    SELECT tid FROM (
        SELECT tid, row_number() OVER (PARTITION BY listing, print, copy ORDER BY series) AS sighting
        FROM (SELECT *, row_number() OVER (PARTITION BY print, series) AS copy
              FROM (SELECT ctid AS tid, {{series}} AS series, {{listing}} AS listing, {{print}} AS print
                    FROM {{rows}} s) prints) copies
    ) sightings
    WHERE sighting > 1))

-- name: within
(WITH _tidemark_base AS NOT MATERIALIZED (SELECT * FROM {{base}} WHERE {{range}}) SELECT * FROM {{steps}} s)

-- name: patched_value
CASE WHEN NOT s._tidemark_fields ? {{field}} THEN t.{{name}} ELSE s.{{name}} END
