-- name: count_writes
-- {first name: {writes, growth}} for each watched table of the set of which this session has written rows lately. $1 is
-- the installation, and $2 the set's first name.
SELECT coalesce(json_object_agg(w.collection, json_build_object('writes', writes, 'growth', growth)), '{}')
FROM tidemark_load.writer w
JOIN pg_class c ON c.oid = w.target,
LATERAL (SELECT sum(pg_stat_get_xact_tuples_inserted(part) + pg_stat_get_xact_tuples_updated(part)
                    + pg_stat_get_xact_tuples_deleted(part)) AS writes,
                sum(pg_stat_get_xact_tuples_inserted(part) - pg_stat_get_xact_tuples_deleted(part)) AS growth
         FROM (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid) WHERE relkind = 'p') parts (part)) counted
WHERE w.installation = $1 AND starts_with(w.collection, $2 || '.') AND w.known_writes IS NOT NULL AND writes > 0
