-- name: scan_writes
-- $1 is what the last scan returned as known_writes, or NULL. An xmin has only the low 32 bits of a transaction's id,
-- and is taken for the id that is nearest to the present. The rows that this transaction has written are told by an id
-- that is either past the snapshot or still in progress.
WITH present AS (
    SELECT pg_snapshot_xmin(snapshot)::text::bigint AS horizon, pg_snapshot_xmax(snapshot)::text::bigint AS next_id
    FROM pg_current_snapshot() snapshot
), writes AS (
    SELECT next_id + ((xid::text::bigint - next_id + 2147483648) & 4294967295) - 2147483648 AS id, rows
    FROM (SELECT t.xmin, count(*) FROM {{table}} t WHERE {{live}} GROUP BY 1) grouped (xid, rows), present
), unknown AS (
    SELECT id FROM writes, present WHERE id >= ($1::jsonb->'horizon')::bigint AND id < next_id
    EXCEPT
    SELECT jsonb_array_elements_text($1::jsonb->'xids')::bigint
)
SELECT json_build_object(
    'rows', (SELECT coalesce(sum(rows), 0) FROM writes),
    'has_unknown_writes', ($1::jsonb->'horizon')::bigint > next_id
                          OR EXISTS (SELECT FROM unknown WHERE pg_xact_status(id::text::xid8) IS DISTINCT FROM 'in progress'),
    'known_writes', json_build_object('horizon', horizon, 'xids', ARRAY(SELECT id FROM writes WHERE id >= horizon)))
FROM present
