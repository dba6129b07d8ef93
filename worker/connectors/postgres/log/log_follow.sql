-- name: find_next_xid
-- The next transaction id that the server will give out. A snapshot's xmax may be lower, since it only follows the last
-- transaction that has ended.
SELECT xmax::text::bigint + age(xid(xmax)) FROM pg_snapshot_xmax(pg_current_snapshot()) AS xmax
