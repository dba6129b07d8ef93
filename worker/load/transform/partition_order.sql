-- In these, a row's number has its offset in the low 40 bits, and above them the number of its partition in {{names}},
-- which is Stream.partition_names as a JSON literal. Times are in milliseconds since 1970.

-- name: list_messages
CREATE UNLOGGED TABLE {{messages}} AS
SELECT md5(ROW({{key}})::text)::uuid AS key, _tidemark_row AS row_number, _tidemark_sent_at AS sent_at
FROM {{rows}} s WHERE num_nulls({{key}}) = 0

-- name: landed_messages
-- The messages of earlier runs that may outrank one of this run's. They have no row.
UNION ALL
SELECT landed.key, coalesce(named.number, 0), NULL, landed.sent_at
FROM tidemark_load.recent_message recent
LEFT JOIN jsonb_array_elements_text({{names}}) WITH ORDINALITY named (name, number) ON named.name = recent.partition_name
CROSS JOIN LATERAL (SELECT unnest(recent.keys), unnest(recent.times)) landed (key, sent_at)
WHERE (installation, collection, target_table) = ({{owner}})
  AND recent.latest_time > (SELECT min(sent_at) FROM {{messages}})

-- name: rank_messages
-- Makes the table {{ranks}}, which lists only the rows whose key is in several partitions. Mostly there are none.
CREATE UNLOGGED TABLE {{ranks}} AS
WITH versions AS NOT MATERIALIZED (
    SELECT key, row_number >> 40 AS partition_number, row_number, sent_at FROM {{messages}}
    {{landed}}
), contested AS MATERIALIZED (
    SELECT key FROM versions GROUP BY key HAVING min(partition_number) < max(partition_number)
), ranked AS (
    SELECT key, row_number,
           max(sent_at) OVER (PARTITION BY key, partition_number) AS rank,
           max(sent_at) FILTER (WHERE row_number IS NULL) OVER (PARTITION BY key) AS landed_rank
    FROM versions
    WHERE EXISTS (SELECT FROM contested) AND key IN (SELECT key FROM contested)
)
SELECT key, row_number, rank, (rank < landed_rank) IS TRUE AS is_outranked FROM ranked WHERE row_number IS NOT NULL

-- name: index_ranks
CREATE INDEX ON {{ranks}} (row_number)

-- name: count_outranked
SELECT count(*) FROM {{ranks}} WHERE is_outranked

-- name: rank_of_row
-- A message that changes a row's key gives two rows with one number.
(SELECT min(ranks.rank) FROM {{ranks}} ranks WHERE ranks.row_number = _tidemark_row)

-- name: is_not_outranked
NOT EXISTS (SELECT FROM {{ranks}} ranks WHERE ranks.row_number = _tidemark_row AND ranks.is_outranked)

-- name: delete_losers
-- A transformer may make rows with different keys of one message.
DELETE FROM {{rows}} s
USING (SELECT *, max(rank) OVER (PARTITION BY key) AS best_rank FROM {{ranks}}) ranks
WHERE (ranks.is_outranked OR ranks.rank < ranks.best_rank)
  AND ranks.row_number = s._tidemark_row AND ranks.key = md5(ROW({{key}})::text)::uuid

-- name: forget_messages
DELETE FROM tidemark_load.recent_message
WHERE (installation, collection, target_table) = ({{owner}}) AND ({{all}} OR landed_at < now() - interval '1 hour')

-- name: remember_messages
-- One entry holds up to 65,536 neighbouring offsets. A long history is not kept, since only its last hour can outrank a
-- message that is still on its way.
INSERT INTO tidemark_load.recent_message
    (installation, collection, target_table, partition_name, latest_time, keys, times)
SELECT {{owner}}, {{names}}::jsonb ->> ((piece >> 24) - 1)::integer, max(sent_at), array_agg(key), array_agg(sent_at)
FROM (SELECT row_number >> 16 AS piece, key, least(sent_at, (SELECT (extract(epoch FROM now()) * 1000)::bigint)) AS sent_at
      FROM {{messages}}) recent
WHERE sent_at > (SELECT least(max(sent_at), (extract(epoch FROM now()) * 1000)::bigint) - 3600000 FROM {{messages}})
GROUP BY piece
