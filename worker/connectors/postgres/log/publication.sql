-- name: describe_publication
-- $1 is its name, and $2 says whether the user has given that. Changing an option gives the publication's row another
-- xmin. The schemas that it takes in are found through pg_depend, since version 14 has no catalog of them.
SELECT json_build_object(
    'name', $1::text,
    'exists', p.oid IS NOT NULL,
    'is_managed', NOT $2 AND coalesce(pg_has_role(pubowner, 'USAGE') AND NOT puballtables, true),
    'identity', p.oid || ' ' || p.xmin || ' ' || ARRAY(
        SELECT objid FROM pg_depend
        WHERE refclassid = 'pg_publication'::regclass AND refobjid = p.oid AND classid <> 'pg_publication_rel'::regclass
        ORDER BY 1)::text,
    'tables', (SELECT json_object_agg(c.oid, format('%I.%I', nspname, relname))
               FROM pg_publication_rel JOIN pg_class c ON c.oid = prrelid JOIN pg_namespace n ON n.oid = relnamespace
               WHERE prpubid = p.oid),
    'may_create', has_database_privilege(current_database(), 'CREATE'),
    'is_complete', pubinsert AND pubupdate AND pubdelete AND pubtruncate,
    'knows_generated_columns', current_setting('server_version_num')::integer >= 180000)
FROM (SELECT) one_row LEFT JOIN pg_publication p ON pubname = $1::text

-- name: begin_change
-- The role's transactions may be read-only by default. A change waits for a table's VACUUM or DDL, and other DDL would
-- queue behind it, so the wait is short.
BEGIN READ WRITE;
SET LOCAL lock_timeout = '5s'
