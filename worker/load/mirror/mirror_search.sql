-- In all of these, t is the table, l the list of unread rows, and d or s a difference between the two.

-- name: compare_keys
-- A full join is never planned as a nested loop, whatever the statistics say.
CREATE UNLOGGED TABLE {{differences}} AS
SELECT {{key}}, _tidemark_held IS TRUE AS _tidemark_held, _tidemark_listed IS TRUE AS _tidemark_listed
FROM (SELECT {{columns}}, true AS _tidemark_held FROM {{table}} t WHERE {{live}}) t
FULL JOIN (SELECT {{values}}, true AS _tidemark_listed FROM {{list}}) l USING ({{key}})
WHERE _tidemark_held IS NULL OR _tidemark_listed IS NULL OR {{is_late}}

-- name: find_unlisted_keys
-- Makes the same table as compare_keys, with only the keys that the list lacks.
SET LOCAL enable_nestloop = off;
CREATE UNLOGGED TABLE {{differences}} AS
SELECT {{key}}, true AS _tidemark_held, false AS _tidemark_listed FROM {{table}} t
WHERE {{live}} AND NOT EXISTS (SELECT FROM (SELECT {{values}} FROM {{list}}) l WHERE {{same_key}});
SET LOCAL enable_nestloop TO DEFAULT;
ANALYZE {{differences}} (_tidemark_listed)

-- name: tally_keys
-- A listed row that the table lacks, or has with another watermark, is explained if it is a dead letter or has no key.
SELECT json_build_object(
    'only_held', count(*) FILTER (WHERE NOT _tidemark_listed),
    'only_listed', count(*) FILTER (WHERE NOT _tidemark_held),
    'unexplained', (SELECT count(*) FROM (
        SELECT {{letter_key}} FROM {{differences}} s WHERE _tidemark_listed AND num_nulls({{key}}) = 0
        EXCEPT
        SELECT key FROM tidemark_load.dead_letter WHERE (installation, collection, target_table) = ({{owner}})) keys))
FROM {{differences}}

-- name: count_read_and_unlisted
SELECT count(*) FROM (SELECT {{key}} FROM {{rows}} INTERSECT SELECT {{key}} FROM {{differences}} WHERE NOT _tidemark_listed) keys

-- name: is_unlisted
EXISTS (SELECT FROM {{differences}} d WHERE NOT d._tidemark_listed AND {{same_key}})

-- name: has_letters
SELECT EXISTS (SELECT FROM tidemark_load.dead_letter WHERE (installation, collection, target_table) = ({{owner}}))::integer

-- name: forget_unlisted_letters
-- The letters of rows that this run has read again go too. Those that it rejects again are stored afterwards.
DELETE FROM tidemark_load.dead_letter WHERE id = ANY (ARRAY(
    SELECT id FROM (
        SELECT id, key FROM tidemark_load.dead_letter
        WHERE (installation, collection, target_table) = ({{owner}}) AND key IS NOT NULL) letters
    FULL JOIN (SELECT {{letter_key}} AS key, true AS is_listed FROM (SELECT {{values}} FROM {{list}}) s) l USING (key)
    WHERE is_listed IS NULL))

-- name: hash
hashtextextended(ROW({{values}})::text, 0)

-- name: compare_hashes
CREATE UNLOGGED TABLE {{differences}} AS
SELECT hash AS _tidemark_hash, sum(copies) AS _tidemark_surplus FROM (
    SELECT {{held_hash}}, 1 FROM {{table}} t WHERE {{live}} AND {{range}}
    UNION ALL
    SELECT {{listed_hash}}, -1 FROM {{list}}) hashes (hash, copies)
GROUP BY hash HAVING sum(copies) <> 0

-- name: tally_hashes
SELECT json_build_object('surplus', sum(_tidemark_surplus)::bigint, 'lacks_rows', bool_or(_tidemark_surplus < 0))
FROM {{differences}}

-- name: pick_surplus
-- Of several equal rows, any will do.
CREATE UNLOGGED TABLE {{surplus}} AS
SELECT part, tid FROM (
    SELECT t.tableoid AS part, t.ctid AS tid, _tidemark_surplus, row_number() OVER (PARTITION BY _tidemark_hash) AS copy
    FROM {{table}} t JOIN {{differences}} ON _tidemark_hash = {{hash}} WHERE {{live}}) copies
WHERE copy <= _tidemark_surplus

-- name: is_surplus
(t.tableoid, t.ctid) IN (SELECT part, tid FROM {{surplus}})
