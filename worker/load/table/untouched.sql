-- name: find_candidates
-- Of the tables in $2, lists those that are as their records say, as far as the catalog shows. $1 is the installation.
-- Each table is looked up by its keys, since a set's receipts and records may be too new to have statistics.
WITH present AS MATERIALIZED (
    SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS next_id,
           ARRAY(SELECT relation FROM pg_locks JOIN pg_database d ON d.oid = database
                 WHERE mode = 'AccessExclusiveLock' AND datname = current_database()) AS locked
)
SELECT coalesce(json_agg(found), '[]')
FROM present,
     json_to_recordset($2) AS wanted (index integer, collection text, load text, schema name, "table" name),
     LATERAL (SELECT c.oid, c.relfilenode
              FROM pg_class c
              WHERE relname = wanted."table"
                AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = wanted.schema)
              LIMIT 1) c,
     LATERAL (SELECT * FROM tidemark_load.writer
              WHERE installation = $1 AND collection = wanted.collection AND target = c.oid::regclass
              LIMIT 1) w,
     LATERAL (SELECT wanted.index, w.left_rows, w.source_rows, w.table_rows, w.type_parts, w.scan_due_ms,
                     c.oid = ANY (locked) AS is_locked,
                     -- A row's xmin has only the low 32 bits of a transaction's id.
                     (w.known_writes->'horizon')::bigint & 4294967295 AS horizon,
                     w.known_writes->'xids' AS xids) found
WHERE wanted.load = (SELECT load FROM tidemark_load.receipt WHERE installation = $1 AND collection = wanted.collection)
  AND NOT w.lost_rows
  AND w.lacks_not_null IS NOT TRUE
  AND w.lacks_indexes IS NOT TRUE
  AND w.next_notice IS NULL
  AND w.next_read IS DISTINCT FROM 'all'
  AND coalesce(w.filenode, 0) = c.relfilenode
  AND w.column_numbers <@ (SELECT jsonb_object_agg(attname, attnum) FROM pg_attribute WHERE attrelid = c.oid)
  AND CASE WHEN w.known_writes IS NULL
           THEN w.source_rows IS NULL
                AND (w.table_rows IS NULL OR w.deleted_tuples = pg_stat_get_tuples_deleted(c.oid))
           -- A horizon must be moved on long before ids wrap around.
           ELSE w.source_rows IS NOT NULL AND next_id - (w.known_writes->'horizon')::bigint BETWEEN 0 AND 100000000
      END

-- name: scan_watched
-- Whether a watched table has as many rows as the last run left, and none from a transaction that it did not know of.
SELECT {{index}}, count(*) = {{rows}} AND count(*) FILTER (
    WHERE age(t.xmin) BETWEEN 0 AND age({{horizon}}::xid) AND t.xmin <> ALL ({{writers}}::xid[])
      AND t.xmin NOT IN (SELECT xmin FROM tidemark_load.own_write
                         WHERE (installation, collection, target_table) = ({{owner}}))) = 0
FROM {{table}} t WHERE {{is_live}}

-- name: scan_unwatched
SELECT {{index}}, EXISTS (SELECT FROM {{table}}) OR NOT {{left_rows}}

-- name: put_off_scans
-- Gives the time $3 to the watched tables of the collections in $2, unless the receipt of their set, $4, has a token
-- above $5. $1 is the installation. If a crash takes this back, they are merely scanned again.
UPDATE tidemark_load.writer SET scan_due_ms = $3
FROM set_config('synchronous_commit', 'off', true)
WHERE installation = $1 AND collection IN (SELECT json_array_elements_text($2)) AND known_writes IS NOT NULL
  AND (SELECT token <= $5 FROM tidemark_load.receipt WHERE installation = $1 AND collection = $4)
