-- The letters of _tidemark_kind and _tidemark_gaps are those of worker/interface/row_state.h.

-- name: list_gaps
-- {place of a column, from 1: the letters of its gaps}
SELECT coalesce(json_object_agg(place, letters), '{}')
FROM (SELECT place, string_agg(DISTINCT letter, '') AS letters
      FROM (SELECT DISTINCT _tidemark_gaps FROM {{relation}} l) patterns,
           unnest(string_to_array(_tidemark_gaps, NULL)) WITH ORDINALITY AS gaps (letter, place)
      WHERE letter <> '.'
      GROUP BY place) places

-- name: trace_lineages
-- A *segment* is the states of one key from an insert or a move on, and has the number of the first. A move joins its
-- segment to that of the delete just before it, and a lineage has the number of its first segment.
CREATE UNLOGGED TABLE {{lineages}} AS
WITH RECURSIVE segments AS MATERIALIZED (
    SELECT _tidemark_row AS state, _tidemark_kind AS kind, _tidemark_gaps AS gaps,
           coalesce(max(_tidemark_row) FILTER (WHERE _tidemark_kind IN ('I', 'M')) OVER of_key,
                    min(_tidemark_row) OVER of_key) AS segment
    FROM {{list}} WHERE _tidemark_kind <> 'T'
    WINDOW of_key AS (PARTITION BY {{key}} ORDER BY _tidemark_row)
), moves AS MATERIALIZED (
    SELECT segment, parent FROM (SELECT *, lag(segment) OVER (ORDER BY state) AS parent FROM segments) s WHERE kind = 'M'
), roots AS (
    SELECT segment, parent AS root FROM moves m WHERE NOT EXISTS (SELECT FROM moves WHERE segment = m.parent)
    UNION ALL
    SELECT m.segment, root FROM roots JOIN moves m ON m.parent = roots.segment
), traced AS (
    SELECT state, kind, gaps, coalesce(root, segment) AS lineage FROM segments LEFT JOIN roots USING (segment)
)
SELECT *, max(state) OVER (PARTITION BY lineage) AS last_state FROM traced

-- name: fill_gaps
-- Fills the column {{field}}, whose letter is number {{place}} of the gaps. `f` is the run's own row of the lineage,
-- which has none if it has been deleted or truncated since.
WITH states AS (
    SELECT *, max(state) FILTER (WHERE gap = '.') OVER (PARTITION BY lineage ORDER BY state) AS giving_state,
           bool_and(gap = 'u') OVER (PARTITION BY lineage) AS is_constant
    FROM (SELECT *, CASE kind WHEN 'D' THEN 'u' ELSE coalesce(substr(gaps, {{place}}, 1), '.') END AS gap
          FROM {{lineages}}) lettered
), sources AS (
    SELECT s.state, s.gap, s.giving_state, giving.{{field}} AS given, f.{{field}}::text AS final,
           f._tidemark_row IS NOT NULL
               AND (s.is_constant OR s.gap = '-' AND s.state = s.last_state AND {{trusts_final}}) AS takes_final,
           CASE WHEN s.gap = 'u' AND s.giving_state IS NULL THEN {{stored}} END AS stored
    FROM states s
    JOIN {{list}} first ON first._tidemark_row = s.lineage
    JOIN {{list}} last ON last._tidemark_row = s.last_state
    LEFT JOIN {{list}} giving ON giving._tidemark_row = s.giving_state
    LEFT JOIN {{staging}} f ON {{is_final_row}} AND last._tidemark_kind <> 'D'
     AND s.last_state > (SELECT coalesce(max(_tidemark_row), 0) FROM {{list}} WHERE _tidemark_kind = 'T')
    WHERE s.kind <> 'D' AND s.gap IN ('u', '-')
), found AS (
    -- A large value is never NULL, but a generated one may be.
    SELECT state, takes_final,
           CASE WHEN takes_final THEN final WHEN gap = 'u' THEN coalesce(given, stored) END AS value
    FROM sources
)
UPDATE {{list}} l SET {{field}} = found.value, _tidemark_gaps = overlay(_tidemark_gaps PLACING '.' FROM {{place}})
FROM found WHERE l._tidemark_row = found.state AND (found.takes_final OR found.value IS NOT NULL)

-- name: stored_value
(SELECT t.{{column}}::text FROM {{table}} t WHERE {{same_key}} AND t._tidemark_valid_to IS NULL)

-- name: accept_gaps
-- Lets the NULL stand for the value, where the gap's letter is one of {{letters}}.
UPDATE {{list}} SET _tidemark_gaps = overlay(_tidemark_gaps PLACING '.' FROM {{place}})
WHERE strpos({{letters}}, substr(_tidemark_gaps, {{place}}, 1)) > 0

-- name: has_dead_letters
SELECT EXISTS (SELECT FROM tidemark_load.dead_letter WHERE (installation, collection, target_table) = ({{owner}}))::integer
