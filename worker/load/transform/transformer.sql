-- name: number_rows
CREATE UNLOGGED TABLE {{questions}} AS
SELECT row_number() OVER (ORDER BY {{order}}) AS n, {{tags}},
       (SELECT row_to_json(source.*) FROM (SELECT {{columns}}) source)::text AS question
FROM {{rows}} s

-- name: open_cursor
-- A json column keeps the line breaks between its tokens.
DECLARE questions NO SCROLL CURSOR FOR SELECT translate(question, E'\r\n', '  ') FROM {{questions}} ORDER BY n

-- name: store_answers
INSERT INTO {{answers}} SELECT $1 + n, line::jsonb FROM unnest(string_to_array($2, E'\n')) WITH ORDINALITY AS a (line, n)

-- name: tally_answers
SELECT json_build_object(
    'skipped', count(*) FILTER (WHERE answer IN ('null', '[]')),
    'misfit', min(n) FILTER (WHERE jsonb_typeof(answer) IN ('number', 'boolean')
                                OR answer @? 'strict $ ? (@.type() == "array")[*] ? (@.type() != "object")'))
FROM {{answers}}

-- name: refusals
(SELECT *, answer #>> '{}' AS reason FROM {{questions}} JOIN {{answers}} USING (n) WHERE jsonb_typeof(answer) = 'string')

-- name: spread_answers
CREATE UNLOGGED TABLE {{outputs}} AS
SELECT _tidemark_record, {{tags}}, row_number() OVER (ORDER BY n, place) AS _tidemark_output
FROM {{questions}} JOIN {{answers}} USING (n),
     jsonb_array_elements(CASE jsonb_typeof(answer) WHEN 'array' THEN answer WHEN 'object' THEN jsonb_build_array(answer) END)
     WITH ORDINALITY AS output (_tidemark_record, place)
