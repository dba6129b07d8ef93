-- name: scan_writes
-- Counts the table's live rows, and looks for any that an unknown transaction has written. damage.h has an example. $1
-- is what the last scan returned as known_writes, or NULL, in which case no write counts as unknown. {{xmins}} selects
-- the xmin of each row that is to be looked at, and {{own_writes}} those of the runs since the last scan.
--
-- The rows that this very transaction has written are no damage. They are told by an id that is either past the
-- snapshot or still in progress.
WITH own_writes AS (
    {{own_writes}}
), present AS (
    -- Every transaction below the horizon has ended. None from next_id on had ended when the snapshot was taken.
    SELECT pg_snapshot_xmin(snapshot)::text::bigint AS horizon, pg_snapshot_xmax(snapshot)::text::bigint AS next_id
    FROM pg_current_snapshot() snapshot
), writes AS (
    -- Each transaction that has written rows, and how many. An xmin has only the low 32 bits of a transaction's id, and
    -- is taken for the id that is nearest to the present: within 2^31 of next_id, on either side.
    SELECT next_id + ((xid::text::bigint - next_id + 2147483648) & 4294967295) - 2147483648 AS id, xid, rows
    FROM (SELECT xid, count(*) FROM ({{xmins}}) scanned (xid) GROUP BY 1) grouped (xid, rows), present
), unknown AS (
    -- The writers that had not ended by the last scan's horizon, and that it did not see.
    SELECT id FROM writes, present
    WHERE id >= ($1::jsonb->'horizon')::bigint AND id < next_id AND xid NOT IN (TABLE own_writes)
    EXCEPT
    SELECT jsonb_array_elements_text($1::jsonb->'xids')::bigint
)
SELECT json_build_object(
    'rows', (SELECT coalesce(sum(rows), 0) FROM writes),
    -- A horizon in the future means that the record was restored into another server, where its ids prove nothing.
    'has_unknown_writes', ($1::jsonb->'horizon')::bigint > next_id
                          OR EXISTS (SELECT FROM unknown
                                     WHERE pg_xact_status(id::text::xid8) IS DISTINCT FROM 'in progress'),
    'known_writes', json_build_object('horizon', horizon, 'xids', ARRAY(SELECT id FROM writes WHERE id >= horizon)))
FROM present

-- name: xmins_where
SELECT t.xmin FROM {{table}} t WHERE {{is_live}} AND ({{condition}})

-- name: has_key_of_run
EXISTS (SELECT FROM {{rows}} s WHERE {{same_key}})

-- name: list_own_writes
-- A row's xmin may be that of a savepoint, which no function tells.
SELECT xmin FROM tidemark_load.own_write WHERE (installation, collection, target_table) = ({{owner}})

-- name: take_own_writes
DELETE FROM tidemark_load.own_write WHERE (installation, collection, target_table) = ({{owner}}) RETURNING xmin

-- name: note_own_write
INSERT INTO tidemark_load.own_write VALUES ($1, $2, $3)
