-- name: copy_typed
CREATE {{persistence}} TABLE {{copy}} AS
SELECT {{columns}}, _tidemark_batch, _tidemark_attempt, _tidemark_row FROM {{staging}}

-- name: find_null_key
SELECT format('row %s of batch %s', _tidemark_row, _tidemark_batch) FROM {{rows}}
WHERE num_nulls({{key}}) > 0 LIMIT 1

-- name: watermark_of_text
-- Inferred times are text, and may differ in zone or be finer than a timestamptz.
CASE WHEN {{text}} ~ '^\d{4}-\d\d-\d\d'
     THEN extract(epoch FROM regexp_replace({{text}}, '\.\d+', '')::timestamptz)
          + coalesce(substring({{text}} FROM '\.\d+')::numeric, 0)
     WHEN {{text}} ~ '^-?\d+(\.\d+)?$' THEN {{text}}::numeric END

-- name: delete_older_versions
DELETE FROM {{rows}} WHERE ctid = ANY (ARRAY(
    SELECT tid FROM (
        SELECT s.ctid AS tid,
               row_number() OVER (PARTITION BY {{key}}
                                  ORDER BY {{newest_first}} ({{ranks}}::integer[])[_tidemark_batch] DESC,
                                           _tidemark_row DESC) AS version
        FROM {{rows}} s
        WHERE ({{key}}) IN (SELECT {{key}} FROM {{rows}} s GROUP BY {{key}} HAVING count(*) > 1)) versions
    WHERE version > 1))

-- name: delete_overlap
-- Equal rows have equal watermarks, so a batch that reads one of them reads them all. The true
-- number of copies is therefore what one batch saw, and not the sum.
DELETE FROM {{rows}} WHERE ctid = ANY (ARRAY(
    SELECT tid FROM (
        SELECT tid, row_number() OVER (PARTITION BY print, copy ORDER BY batch) AS sighting
        FROM (SELECT tid, batch, print, row_number() OVER (PARTITION BY print, batch) AS copy
              FROM (SELECT ctid AS tid, _tidemark_batch AS batch, {{print}} AS print FROM {{rows}} s) prints) copies
    ) sightings
    WHERE sighting > 1))
