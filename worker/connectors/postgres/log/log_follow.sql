-- name: find_next_xid
-- The next transaction id that the server will give out. A snapshot's xmax may be lower, since it only follows the last
-- transaction that has ended.
SELECT xmax::text::bigint + age(xid(xmax)) FROM pg_snapshot_xmax(pg_current_snapshot()) AS xmax

-- name: list_empty_partitions
-- Those of the oids in $1 that name a partition with no page.
SELECT coalesce(json_agg(id), '[]') FROM json_array_elements_text($1) AS id WHERE pg_relation_size(id::oid) = 0
