-- name: take_snapshot
-- A snapshot that is imported on a standby can return wrong rows with no error, so none is exported there.
SELECT json_build_object(
    'id', CASE WHEN NOT pg_is_in_recovery() THEN pg_export_snapshot() END,
    'holder', (SELECT virtualtransaction FROM pg_locks WHERE pid = pg_backend_pid() LIMIT 1),
    'text', pg_current_snapshot()::text)

-- name: floor
-- The lowest transaction id that can have committed since the last run's snapshot. The reader works it out for
-- itself, since a lone batch has a later snapshot than its plan. A standby's list no transactions in progress.
(SELECT CASE WHEN pg_is_in_recovery() THEN pg_snapshot_xmin({{previous}})::text::bigint
             ELSE least(pg_snapshot_xmax({{previous}})::text::bigint,
                        (SELECT min(id::text::bigint) FROM pg_snapshot_xip({{previous}}) id
                         WHERE id NOT IN (SELECT pg_snapshot_xip(pg_current_snapshot())))) END)

-- name: written_since
-- xmin has 32 bits and wraps around, so it is compared by its age. The server keeps the point from which ages are
-- counted for the whole transaction, and never hands age() to a parallel worker. A row of an earlier cycle has either
-- a negative age or one that means nothing, and in the worst case is read needlessly.
age(xmin) <= (SELECT age(xid({{floor}}::text::xid8))) AND age(xmin) >= 0

-- name: is_comparable
-- Whether the present comes after snapshot $1, and by so few transactions that age() cannot overflow.
SELECT pg_snapshot_xmax($1) <= pg_snapshot_xmax(pg_current_snapshot())
   AND pg_snapshot_xmax(pg_current_snapshot())::text::bigint - pg_snapshot_xmin($1)::text::bigint < 2000000000

-- name: find_new_partitions
-- Of the partitions $1, those that are not among the last run's $2, and those that have been attached again since, as
-- an array's text. While it was detached, a table's columns may have been replaced.
WITH RECURSIVE new AS (
    SELECT inhrelid AS id FROM pg_inherits
    WHERE inhrelid IN (SELECT value::oid FROM json_array_elements_text($1))
      AND (inhrelid NOT IN (SELECT value::oid FROM json_array_elements_text($2)) OR ({{written_since}}))
    UNION
    SELECT inhrelid FROM new JOIN pg_inherits ON inhparent = id
)
SELECT to_json(array_agg(id)::text) FROM new

-- name: lowest
SELECT to_json({{column}}::text) FROM {{from}} WHERE ({{filter}}) AND {{column}} IS NOT NULL
ORDER BY {{column}} {{direction}} LIMIT 1

-- name: open_transactions
-- {id: whether it is prepared}. pg_stat_activity hides xact_start from most roles; pg_locks hides nothing.
SELECT coalesce(json_object_agg(virtualtransaction, prepared), '{}')
FROM (SELECT virtualtransaction, bool_and(l.pid IS NULL) AS prepared
      FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid), pg_database d
      WHERE d.datname = current_database() AND d.oid IN (l.database, a.datid) AND l.mode <> 'SIReadLock'
        AND (l.pid IS NULL OR (a.usesysid IS NOT NULL AND a.application_name NOT LIKE 'tidemark read %'))
      GROUP BY 1) open

-- name: epoch_now
SELECT to_json(floor(extract(epoch FROM clock_timestamp()) * $1::bigint)::text)
