-- name: any_key
SELECT EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND conrelid <> confrelid)

-- name: find_keys
-- $1 is the installation, $2 the set's first name, and $3 lists the tables that the run has staged.
WITH RECURSIVE staged_tables (place, id) AS (
    SELECT place, coalesce(pg_partition_root(to_regclass(name)), to_regclass(name))::oid
    FROM json_array_elements_text($3) WITH ORDINALITY AS listed (name, place)
), own_tables (id) AS (
    SELECT id FROM staged_tables WHERE id IS NOT NULL
    UNION
    SELECT coalesce(pg_partition_root(target), target)::oid FROM tidemark_load.writer
    WHERE installation = $1 AND starts_with(collection, $2 || '.')
), keys AS (
    SELECT oid AS id, coalesce(pg_partition_root(conrelid)::oid, conrelid) AS child,
           coalesce(pg_partition_root(confrelid)::oid, confrelid) AS parent,
           confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd') AS acts
    FROM pg_constraint WHERE contype = 'f' AND conparentid = 0
), changed_tables (id) AS (
    SELECT id FROM staged_tables
    UNION
    SELECT child FROM keys JOIN changed_tables changed ON parent = changed.id WHERE acts
)
SELECT json_build_object(
    'tables', ARRAY(SELECT coalesce(id::bigint, 0) FROM staged_tables ORDER BY place),
    'keys', ARRAY(SELECT json_build_object('id', id::bigint, 'child', child::bigint, 'parent', parent::bigint,
                                           'acts', acts, 'is_own', child IN (TABLE own_tables))
                  FROM keys WHERE parent IN (TABLE changed_tables) ORDER BY id))

-- name: count_actions
-- $1 lists the oids of tables, and $2 is {quoted table: count}.
WITH own AS (
    SELECT coalesce(pg_partition_root(key::regclass), key::regclass)::oid AS id, sum(value::bigint) AS rewrites
    FROM json_each_text($2) GROUP BY 1
)
SELECT json_object_agg(c.oid::regclass, CASE WHEN current_setting('track_counts')::boolean THEN
    (SELECT sum(pg_stat_get_xact_tuples_updated(part) + pg_stat_get_xact_tuples_deleted(part))
     FROM (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid) WHERE relkind = 'p') parts (part))
    - coalesce(own.rewrites, 0) END)
FROM pg_class c LEFT JOIN own ON own.id = c.oid
WHERE c.oid = ANY (ARRAY(SELECT json_array_elements_text($1)::oid))

-- name: list_tables
SELECT to_json(string_agg(DISTINCT member::regclass::text, ', '))
FROM pg_constraint, unnest(ARRAY[conrelid, confrelid]) AS member
WHERE oid = ANY (ARRAY(SELECT json_array_elements_text($1)::oid))

-- name: try_locks
-- Readers queue behind a session that waits for these locks, so it waits only for a moment.
SAVEPOINT locking;
SELECT set_config('tidemark.lock_timeout', current_setting('lock_timeout'), true);
SET LOCAL lock_timeout = '250ms';
LOCK {{tables}} IN ACCESS EXCLUSIVE MODE;
SELECT set_config('lock_timeout', current_setting('tidemark.lock_timeout'), true);
RELEASE locking

-- name: let_readers_through
ROLLBACK TO locking; RELEASE locking; SELECT pg_sleep(0.5)

-- name: spell_keys
-- The statements that drop the keys $1, and those that make them again. A partition's own part of a key goes and comes
-- with that of its table.
SELECT json_build_object(
    'drop', string_agg(format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname), ';'),
    'restore', json_agg(format('ALTER TABLE %1$s ADD CONSTRAINT %2$I %3$s; COMMENT ON CONSTRAINT %2$I ON %1$s IS %4$L',
                               conrelid::regclass, conname, pg_get_constraintdef(oid),
                               obj_description(oid, 'pg_constraint')) ORDER BY oid))
FROM pg_constraint WHERE oid = ANY (ARRAY(SELECT json_array_elements_text($1)::oid))
