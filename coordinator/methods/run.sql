-- name: list_collections
-- With a set's name in $1, only its tables. If $2 is true, no table of any set.
SELECT coalesce(json_agg(s ORDER BY collection), '[]')
FROM tidemark.status s
WHERE ($1::text IS NULL OR table_set = $1) AND (NOT $2::boolean OR table_set IS NULL)

-- name: list_set_tables
-- The first names of the tables of the set whose first name is $1.
SELECT coalesce(json_agg(first_name), '[]') FROM tidemark.collection WHERE family = $1

-- name: get_run
SELECT tidemark.run_describe(r) FROM tidemark.run r WHERE id = $1

-- name: list_runs
-- The latest $2 runs of the collections in the array $1, or with NULL of all collections. $3 asks for brief ones. The
-- runs that a set has started for its tables are listed only for those. A table whose set is not in the array also has
-- the set's runs that have read it. Of a collection's routine runs only the latest 10 are listed, so that they
-- leave room for the others.
WITH named AS (
    SELECT c AS entry, c.* FROM tidemark.collection c WHERE name IN (SELECT jsonb_array_elements_text($1::jsonb))
), listed AS (
    (SELECT id, NULL::tidemark.collection AS seen_by FROM tidemark.run r
     WHERE (($1 IS NULL AND set_run IS NULL) OR collection IN (SELECT name FROM named))
       AND (NOT is_routine OR id > ALL (SELECT id FROM tidemark.run WHERE collection = r.collection AND is_routine
                                        ORDER BY id DESC OFFSET 10 LIMIT 1))
     ORDER BY id DESC LIMIT $2)
    UNION ALL
    SELECT shared.id, named.entry
    FROM named
    JOIN tidemark.collection table_set ON table_set.first_name = named.family,
    LATERAL (SELECT id FROM tidemark.run r
             WHERE collection = table_set.name AND range IS NULL
               AND EXISTS (SELECT FROM tidemark.run_table
                           WHERE run_id = r.id AND target_table = ANY (named.target_tables))
             ORDER BY id DESC LIMIT $2) shared
    WHERE table_set.name NOT IN (SELECT name FROM named)
    ORDER BY id DESC LIMIT $2
)
SELECT coalesce(jsonb_agg(CASE WHEN (seen_by).name IS NOT NULL THEN tidemark.set_status_describe_share(r, seen_by)
                               WHEN $3 THEN tidemark.run_describe_briefly(r)
                               ELSE tidemark.run_describe(r) END ORDER BY id DESC), '[]')
FROM listed JOIN tidemark.run r USING (id)
