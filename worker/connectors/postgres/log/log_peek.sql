-- name: await_growth
-- Returns where the log ends, as soon as that is not $1, or else after $2 pauses of $3 ms. The server makes one row of
-- the subquery at a time, so the LIMIT ends the wait.
SELECT to_json(end_lsn)
FROM (SELECT pauses, pg_sleep(least(pauses, 1) * $3::integer / 1000.0), pg_current_wal_flush_lsn() AS end_lsn
      FROM generate_series(0, $2::integer) AS pauses
      OFFSET 0) AS looks
WHERE end_lsn <> $1::pg_lsn OR pauses = $2::integer
LIMIT 1

-- name: has_changes
-- Whether the slot $1 has a change for the publication $3 before the LSN $2, other than to the rows of the tables whose
-- oids are in $4. A message begins with its kind and, for such a change, the table's oid. Before version 15, the server
-- also sends the beginning and the end of each transaction that has none. If it stops at its limit, one may come later.
SELECT count(*) >= 1000 OR bool_or(CASE
    WHEN chr(get_byte(data, 0)) IN ('I', 'U', 'D')
    THEN NOT $4::jsonb ? ('x' || encode(substr(data, 2, 4), 'hex'))::bit(32)::bigint::text
    ELSE chr(get_byte(data, 0)) = 'T' END)
FROM pg_logical_slot_peek_binary_changes(
    $1, $2::pg_lsn, 1000, 'proto_version', '1', 'publication_names', quote_ident($3))
