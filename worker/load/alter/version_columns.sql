-- name: add_columns
-- With a constant as the default, the rows get their value without being rewritten.
ALTER TABLE {{table}} ADD IF NOT EXISTS _tidemark_valid_from timestamptz NOT NULL DEFAULT {{since}},
                      ADD IF NOT EXISTS _tidemark_valid_to timestamptz;
ALTER TABLE {{table}} ALTER _tidemark_valid_from DROP DEFAULT

-- name: find_last_landing
-- When the last run of the collection $2 of the installation $1 landed or, if none has, the present.
SELECT to_json(coalesce((SELECT published_at FROM tidemark_load.receipt WHERE installation = $1 AND collection = $2),
                        now()))

-- name: close_marked_rows
-- All that is known of a marked row is that it was there just before its mark.
UPDATE {{table}}
SET _tidemark_valid_from = least(_tidemark_valid_from, _tidemark_deleted_at - interval '1 microsecond'),
    _tidemark_valid_to = _tidemark_deleted_at
WHERE _tidemark_deleted_at IS NOT NULL

-- name: describe_indexes
-- The members of VersionIndexes for the table $1. $2 lists the columns of its key, and $3 all that the run loads.
WITH unique_indexes AS (
    SELECT indexrelid, indisprimary, indisvalid AND indexprs IS NULL AS is_plain,
           pg_get_expr(indpred, indrelid) AS condition,
           (SELECT jsonb_agg(attname) FROM pg_attribute
            WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])) AS columns
    FROM pg_index WHERE indrelid = $1::regclass AND indisunique
), by_time (columns) AS (
    SELECT $2::jsonb || '"_tidemark_valid_from"'
)
SELECT json_build_object(
    'has_primary_key', bool_or(indisprimary),
    'has_index_by_time', bool_or(is_plain AND condition IS NULL
                                 AND columns @> (TABLE by_time) AND columns <@ (TABLE by_time)),
    'has_index_of_current', bool_or(is_plain AND condition = '(_tidemark_valid_to IS NULL)'
                                    AND columns @> $2::jsonb AND columns <@ $2::jsonb),
    'narrow_index', min(indexrelid::regclass::text) FILTER (WHERE is_plain AND condition IS NULL
                                                                  AND columns <@ $3::jsonb),
    'foreign_key', (SELECT min(quote_ident(conname)) FROM pg_constraint WHERE conrelid = $1::regclass AND contype = 'f'))
FROM unique_indexes

-- name: index_by_time
CREATE UNIQUE INDEX ON {{table}} ({{key}}, _tidemark_valid_from)

-- name: index_current
CREATE UNIQUE INDEX ON {{table}} ({{key}}) WHERE _tidemark_valid_to IS NULL
