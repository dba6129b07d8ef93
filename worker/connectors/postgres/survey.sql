-- name: survey
-- Gives a row for each of the tables in $1 that exists, with its outline, and whether its rows are as they were.
-- Only a large table has `writes`, since scanning a small one costs less than planning it for nothing.
-- {{scans}} has a row for each table that is scanned. $2 names the server and its life.
-- The catalog answers as of the snapshot, while pg_relation_filenode() and regclass tell how things are now.
WITH RECURSIVE wanted AS MATERIALIZED (
    SELECT given.*,
           (SELECT c.oid FROM pg_class c
            WHERE relname = given.name AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = given.schema))
    FROM json_to_recordset($1) AS given (index integer, schema name, name name, settings text, previous pg_snapshot)
), family AS (
    SELECT index, oid AS id, NULL::text AS link FROM wanted WHERE oid IS NOT NULL
    UNION ALL
    SELECT index, inhrelid, i.xmin::text FROM family JOIN pg_inherits i ON inhparent = id
), user_types AS MATERIALIZED (
    -- This is worked out only if a column has a type that is not built in.
    SELECT md5(concat((SELECT string_agg(oid || ' ' || xmin, ',' ORDER BY oid) FROM pg_enum),
                      (SELECT string_agg(oid || ' ' || xmin, ',' ORDER BY oid) FROM pg_type
                       WHERE oid >= 10000 AND typtype IN ('d', 'e')),
                      (SELECT string_agg(oid || ' ' || xmin, ',' ORDER BY oid) FROM pg_constraint
                       WHERE contypid >= 10000))) hash
), outlines AS (
    SELECT index, bool_and(is_in_place) AS is_in_place, string_agg(concat_ws(' ', id, link, parts), ',' ORDER BY id) text
    FROM family, LATERAL (
        SELECT relfilenode IN (0, pg_relation_filenode(id)) AS is_in_place, concat_ws(
            ' ', relfilenode, relkind, relrowsecurity, has_table_privilege(id, 'SELECT'),
            ARRAY(SELECT concat(xmin, CASE WHEN atttypid >= 10000 THEN (SELECT hash FROM user_types) END)
                  FROM pg_attribute WHERE attrelid = id AND attnum > 0 ORDER BY attnum),
            ARRAY(SELECT oid FROM pg_attrdef WHERE adrelid = id ORDER BY 1),
            ARRAY(SELECT indexrelid || ' ' || xmin FROM pg_index WHERE indrelid = id ORDER BY 1),
            ARRAY(SELECT xmin FROM pg_description WHERE objoid = id AND classoid = 'pg_class'::regclass
                  ORDER BY objsubid)) AS parts
        FROM pg_class WHERE oid = id LIMIT 1) described
    GROUP BY index
), scans (index, scanned_id, rows, youngest) AS (
    {{scans}}
)
SELECT index,
       left(md5(concat_ws(' ', $2::text, current_database(), settings, text)), 16) AS outline,
       CASE WHEN pg_stat_get_live_tuples(oid) > 100000 THEN {{writes}} END AS writes,
       rows,
       CASE WHEN is_in_place AND scanned_id = oid AND {{is_recent}}
            THEN youngest IS NULL OR youngest > age(xid({{first_new_xid}}::text::xid8)) END AS has_no_new_row
FROM wanted JOIN outlines USING (index) LEFT JOIN scans USING (index)

-- name: is_recent
-- Whether the snapshot `previous` comes before the present, and not so long before that the checkpoint and its mark
-- should be renewed.
pg_snapshot_xmax(pg_current_snapshot())::text::bigint - pg_snapshot_xmax(previous)::text::bigint BETWEEN 0 AND 10000000

-- name: writes
-- How many rows the server's statistics have seen written in the table `oid`. They may lag, or have been reset.
pg_stat_get_tuples_inserted(oid) + pg_stat_get_tuples_updated(oid) + pg_stat_get_tuples_deleted(oid)

-- name: scan
-- Counts a table's rows, and finds the age of the youngest. A negative age is of an earlier cycle of ids.
SELECT {{index}}, {{name}}::regclass::oid, count(*), min(age(xmin)) FILTER (WHERE age(xmin) >= 0) FROM {{table}}

-- name: if_quiet
-- Follows a scan, which then gives no row and reads none if the statistics say that the table has changed.
HAVING (SELECT {{writes}} FROM (SELECT {{name}}::regclass::oid) AS scanned (oid)) = {{known_writes}}

-- name: no_scan
SELECT 0, 0::oid, 0::bigint, 0 WHERE false
