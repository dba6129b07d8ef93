-- name: import_snapshot
-- Begins a transaction in the snapshot that the planner has exported.
-- The wait for the table's lock is short, because it may be behind DDL that is itself waiting for the snapshot's
-- holder, with the source's own users queued behind that. Planning again lets the DDL through.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET TRANSACTION SNAPSHOT {{id}};
SET LOCAL lock_timeout = '2s'

-- name: is_held
-- Whether the transaction whose virtual id is $1 is still open.
SELECT EXISTS (SELECT FROM pg_locks WHERE virtualtransaction = $1)

-- name: is_same_storage
-- Whether the name $1 still means table $2, with the partitions $3, in the files that this snapshot knows.
-- pg_class and pg_inherits answer as of the snapshot, while regclass, pg_relation_filenode() and our locks tell how
-- things are now. A partition that was detached before we locked its parent is one that we have not locked.
WITH RECURSIVE family AS (
    SELECT $2::oid AS id
    UNION
    SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = id WHERE NOT inhdetachpending
)
SELECT to_regclass($1)::oid = $2::oid
   AND coalesce(jsonb_agg(id::bigint ORDER BY id) FILTER (WHERE id <> $2::oid), '[]') = $3::jsonb
   AND bool_and((SELECT relfilenode IN (0, pg_relation_filenode(oid)) FROM pg_class WHERE oid = id) IS TRUE)
   AND bool_and(id = $2::oid OR id IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND relation > 0))
FROM family

-- name: has_read_new_partition
-- Whether we have locked a table that the snapshot knows, and that has been given another parent since.
SELECT EXISTS (
    SELECT FROM pg_locks JOIN pg_class c ON c.oid = relation,
        pg_partition_ancestors(c.oid) WITH ORDINALITY AS ancestor (id, generation)
    WHERE pid = pg_backend_pid() AND relkind IN ('r', 'p', 'f') AND generation = 2
      AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid AND inhparent = ancestor.id))
