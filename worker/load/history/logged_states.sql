-- The letters of _tidemark_kind are those of worker/interface/row_state.h.

-- name: committed_states
-- The last state of each row in each transaction.
(SELECT DISTINCT ON ({{key}}, _tidemark_transaction) * FROM {{list}} WHERE _tidemark_kind <> 'T'
 ORDER BY {{key}}, _tidemark_transaction, _tidemark_row DESC)

-- name: stage_states
INSERT INTO {{typed}} ({{columns}}, _tidemark_batch, _tidemark_attempt, _tidemark_row)
SELECT {{values}}, 1, 1, _tidemark_row FROM {{committed}} l WHERE _tidemark_kind <> 'D' AND NOT {{has_gap}}

-- name: is_rejected
_tidemark_row IN (SELECT _tidemark_row FROM {{rejects}})

-- name: write_versions
-- {{converted}} has the states that the route has made rows of. {{key}} lists the table's key, {{columns}} all that is
-- written, and {{standing}} those of them that earlier runs have loaded. The names of all other columns here begin with
-- _tidemark_, which those never do. A key's last stored version stands before its states, with the number 0. Returns
-- the members of ApplyCounts.
WITH truncates AS MATERIALIZED (
    SELECT _tidemark_row, _tidemark_transaction, _tidemark_committed FROM {{list}} WHERE _tidemark_kind = 'T'
), logged AS MATERIALIZED (
    SELECT {{key_values}}, _tidemark_row, _tidemark_transaction, _tidemark_committed, _tidemark_has_defaults,
           {{has_gap}} OR {{is_rejected}} AS _tidemark_is_left_out
    FROM {{list}} l WHERE _tidemark_kind <> 'T'
), truncated AS (
    -- The next truncate deletes the row of each state, and of each current version.
    SELECT {{key}}, next.*, false, false
    FROM (SELECT {{key}}, _tidemark_row FROM logged UNION ALL SELECT {{key}}, 0 FROM {{table}} t WHERE {{is_live}}) s,
         LATERAL (SELECT * FROM truncates WHERE _tidemark_row > s._tidemark_row ORDER BY _tidemark_row LIMIT 1) next
    WHERE EXISTS (TABLE truncates)
), committed AS MATERIALIZED (
    SELECT DISTINCT ON ({{key}}, _tidemark_transaction) * FROM (TABLE logged UNION ALL TABLE truncated) s
    ORDER BY {{key}}, _tidemark_transaction, _tidemark_row DESC
), states AS MATERIALIZED (
    -- A full join is never planned as a nested loop.
    SELECT {{state_values}}, c._tidemark_row, _tidemark_committed, _tidemark_has_defaults, _tidemark_is_left_out,
           s._tidemark_row IS NULL AS _tidemark_is_absent, ({{is_tombstone}}) IS TRUE AS _tidemark_is_tombstone
    FROM committed c FULL JOIN {{converted}} s ON s._tidemark_row = c._tidemark_row
), timeline AS (
    SELECT {{columns}}, _tidemark_row, timestamptz 'epoch' + _tidemark_committed * interval '1 microsecond' AS _tidemark_at,
           _tidemark_is_absent OR _tidemark_is_tombstone AS _tidemark_is_gone, _tidemark_is_tombstone,
           _tidemark_has_defaults
    FROM states WHERE NOT _tidemark_is_left_out AND ({{follows_deletes}} OR NOT _tidemark_is_absent)
    UNION ALL
    SELECT latest.*
    FROM (SELECT DISTINCT {{key}} FROM committed) s,
         LATERAL (SELECT {{columns}}, 0, coalesce(_tidemark_valid_to, _tidemark_valid_from),
                         _tidemark_valid_to IS NOT NULL, false, true
                  FROM {{table}} t WHERE {{same_key}} ORDER BY _tidemark_valid_from DESC LIMIT 1) latest
), compared AS (
    -- A new column is NULL in a state from before it came. To have its default since then is no change.
    SELECT *, CASE WHEN _tidemark_is_gone <> lag(_tidemark_is_gone, 1, true) OVER of_key THEN true
                   WHEN _tidemark_is_gone THEN false
                   WHEN _tidemark_has_defaults AND lag(_tidemark_has_defaults) OVER of_key
                   THEN ROW({{standing}})::record *<> lag(ROW({{standing}})::record) OVER of_key
                   ELSE ROW({{columns}})::record *<> lag(ROW({{columns}})::record) OVER of_key
              END AS _tidemark_is_change
    FROM timeline WINDOW of_key AS (PARTITION BY {{key}} ORDER BY _tidemark_row)
), numbered AS (
    SELECT *, row_number() OVER of_key * interval '1 microsecond' AS _tidemark_step
    FROM compared WHERE _tidemark_is_change OR _tidemark_row = 0
    WINDOW of_key AS (PARTITION BY {{key}} ORDER BY _tidemark_row)
), timed AS (
    -- Each change is at its commit, or else a microsecond after the one before it, whichever is later.
    SELECT *, max(_tidemark_at - _tidemark_step) OVER of_key + _tidemark_step AS _tidemark_valid_from
    FROM numbered WINDOW of_key AS (PARTITION BY {{key}} ORDER BY _tidemark_row)
), versions AS MATERIALIZED (
    SELECT *, lead(_tidemark_valid_from) OVER of_key AS _tidemark_valid_to,
           first_value(_tidemark_row = 0 AND NOT _tidemark_is_gone) OVER of_key AS _tidemark_was_live
    FROM timed WINDOW of_key AS (PARTITION BY {{key}} ORDER BY _tidemark_row)
), closed AS (
    UPDATE {{table}} t SET _tidemark_valid_to = s._tidemark_valid_to FROM versions s
    WHERE s._tidemark_row = 0 AND s._tidemark_valid_to IS NOT NULL AND {{same_key}} AND t._tidemark_valid_to IS NULL
    RETURNING 1
), inserted AS (
    -- This counts the closed versions, and so waits for them.
    INSERT INTO {{table}} ({{columns}}, _tidemark_valid_from, _tidemark_valid_to) OVERRIDING SYSTEM VALUE
    SELECT {{columns}}, _tidemark_valid_from, _tidemark_valid_to FROM versions
    WHERE _tidemark_row > 0 AND NOT _tidemark_is_gone AND (SELECT count(*) FROM closed) >= 0
)
SELECT json_build_object(
    'inserted', count(*) FILTER (WHERE NOT _tidemark_was_live AND NOT _tidemark_is_gone),
    'updated', count(*) FILTER (WHERE _tidemark_was_live AND NOT _tidemark_is_gone),
    'buried', count(*) FILTER (WHERE _tidemark_was_live AND _tidemark_is_tombstone),
    'absent', count(*) FILTER (WHERE _tidemark_was_live AND _tidemark_is_gone AND NOT _tidemark_is_tombstone))
FROM versions WHERE _tidemark_row > 0 AND _tidemark_valid_to IS NULL
