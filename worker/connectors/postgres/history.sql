-- name: begin_mark
-- Returns the server's life, and the transaction id at which a mark will start. There is no row if this role may not
-- make a mark or read one.
SELECT json_build_object('started', extract(epoch FROM pg_postmaster_start_time())::text,
                         'start', pg_snapshot_xmax(pg_current_snapshot())::text::bigint)
WHERE has_function_privilege('pg_current_xact_id()', 'EXECUTE')
  AND has_function_privilege('pg_xact_status(xid8)', 'EXECUTE')

-- name: finish_mark
-- Returns the mark that began at $1, which is from begin_mark. There is no row if the server has restarted since.
-- A mark is a hash of the fates of all transactions from `start` up to `end`, ours and other people's, but for those
-- that are still `open`. Nor is there a row if so many came between that reading them would be slow.
WITH span AS (
    SELECT ($1::json->>'start')::bigint AS start, pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS "end"
    WHERE $1::json->>'started' = extract(epoch FROM pg_postmaster_start_time())::text
), fates AS MATERIALIZED (
    SELECT start, "end", id, pg_xact_status(id::text::xid8) AS fate
    FROM span, generate_series(start, "end" - 1) id WHERE "end" - start <= 100000
)
SELECT json_build_object(
    'started', $1::json->>'started', 'start', start, 'end', "end",
    'open', coalesce(json_agg(id) FILTER (WHERE fate = 'in progress'), '[]'),
    'fates', left(md5(string_agg(fate, ',' ORDER BY id) FILTER (WHERE fate <> 'in progress')), 16))
FROM fates GROUP BY start, "end"

-- name: has_mark
-- Whether the transactions of the mark $1 have the same fates in this server's commit log.
SELECT left(md5(string_agg(pg_xact_status(id::text::xid8), ',' ORDER BY id)), 16) = $1::jsonb->>'fates'
FROM generate_series(($1::jsonb->>'start')::bigint, ($1::jsonb->>'end')::bigint - 1) id
WHERE NOT $1::jsonb->'open' @> to_jsonb(id)
