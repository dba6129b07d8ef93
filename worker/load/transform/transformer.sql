-- In the tables {{inputs}} and {{answers}}, n is the number of a line, from 1. Equal numbers belong together.

-- name: create_inputs
-- Each row as a line of JSON, with its tags beside it.
CREATE UNLOGGED TABLE {{inputs}} AS
SELECT row_number() OVER (ORDER BY {{order}}) AS n, {{tags}},
       (SELECT row_to_json(source.*) FROM (SELECT {{columns}}) source)::text AS line
FROM {{rows}} s

-- name: create_answers
CREATE UNLOGGED TABLE {{answers}} (n bigint, answer jsonb)

-- name: open_inputs
-- A column of type json keeps the line breaks between its tokens, which would split the row's line.
DECLARE transformer_inputs NO SCROLL CURSOR FOR
SELECT translate(line, E'\r\n', '  ') FROM {{inputs}} ORDER BY n

-- name: fetch_inputs
-- Only this many rows are in the worker's memory at a time.
FETCH 200 FROM transformer_inputs

-- name: close_inputs
CLOSE transformer_inputs

-- name: store_answers
-- $1 is the number of answers that are stored already, and $2 has the next ones, with newlines between.
INSERT INTO {{answers}}
SELECT $1 + n, line::jsonb FROM unnest(string_to_array($2, E'\n')) WITH ORDINALITY AS a (line, n)

-- name: tally_answers
-- Counts the answers that give no row, and finds the first that is of no allowed form: a number, a boolean, or an array
-- with anything but objects in it.
SELECT json_build_object(
    'skipped', count(*) FILTER (WHERE answer IN ('null', '[]')),
    'first_invalid', min(n) FILTER (WHERE jsonb_typeof(answer) IN ('number', 'boolean')
                                       OR answer @? 'strict $ ? (@.type() == "array")[*] ? (@.type() != "object")'))
FROM {{answers}}

-- name: refusals
-- The inputs that were answered with a string, which is the reason to reject them.
(SELECT *, answer #>> '{}' AS reason
 FROM {{inputs}} JOIN {{answers}} USING (n)
 WHERE jsonb_typeof(answer) = 'string')

-- name: create_outputs
-- One row for each object among the answers, with the tags of its input. _tidemark_output numbers them in order.
CREATE UNLOGGED TABLE {{outputs}} AS
SELECT _tidemark_record, {{tags}}, row_number() OVER (ORDER BY n, place) AS _tidemark_output
FROM {{inputs}} JOIN {{answers}} USING (n),
     jsonb_array_elements(CASE jsonb_typeof(answer) WHEN 'array' THEN answer
                                                    WHEN 'object' THEN jsonb_build_array(answer) END)
         WITH ORDINALITY AS output (_tidemark_record, place)
