-- name: first_new_xid
-- The lowest transaction id that can have committed since the snapshot {{previous}}: the lowest that was in progress
-- then and no longer is, or else the first that had not been given out. The batch works this out for itself, since a
-- lone batch has a later snapshot than its plan. A standby's snapshots list no transactions in progress, so there it is
-- the oldest that may have been running.
(SELECT CASE WHEN pg_is_in_recovery() THEN pg_snapshot_xmin({{previous}})::text::bigint
             ELSE least(pg_snapshot_xmax({{previous}})::text::bigint,
                        (SELECT min(id::text::bigint) FROM pg_snapshot_xip({{previous}}) id
                         WHERE id NOT IN (SELECT pg_snapshot_xip(pg_current_snapshot())))) END)

-- name: written_since
-- Whether a row was written by the transaction {{first_new_xid}} or a later one.
-- xmin has 32 bits and wraps around, so it is compared by its age. The server keeps the point from which ages are
-- counted for the whole transaction, and never hands age() to a parallel worker. A row of an earlier cycle has either
-- a negative age or one that means nothing, and in the worst case is read needlessly.
age(xmin) <= (SELECT age(xid({{first_new_xid}}::text::xid8))) AND age(xmin) >= 0

-- name: is_comparable
-- Whether the present comes after the snapshot $1, and by so few transactions that age() cannot overflow.
SELECT pg_snapshot_xmax($1) <= pg_snapshot_xmax(pg_current_snapshot())
   AND pg_snapshot_xmax(pg_current_snapshot())::text::bigint - pg_snapshot_xmin($1)::text::bigint < 2000000000

-- name: find_new_partitions
-- Of the partitions $1, finds those that are not among the last run's $2 or have been attached again since, with their
-- own partitions. Returns their oids as the text of an array, or null. A partition that was attached again counts as
-- new, because its columns may have been replaced while it was detached.
WITH RECURSIVE new AS (
    SELECT inhrelid AS id FROM pg_inherits
    WHERE inhrelid IN (SELECT value::oid FROM json_array_elements_text($1))
      AND (inhrelid NOT IN (SELECT value::oid FROM json_array_elements_text($2)) OR ({{written_since}}))
    UNION
    SELECT inhrelid FROM new JOIN pg_inherits ON inhparent = id
)
SELECT to_json(array_agg(id)::text) FROM new
