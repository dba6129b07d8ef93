-- name: compare_text
({{it}} #>> '{}') COLLATE "C" {{op}} {{literal}}

-- name: compare_number
CASE WHEN jsonb_typeof({{it}}) = 'number' THEN ({{it}})::numeric {{op}} {{literal}}
     ELSE ({{it}} #>> '{}') COLLATE "C" {{op}} {{literal}} END

-- name: name_types
SELECT coalesce(json_agg(json_build_object('name', name, 'type', format_type(type, modifier))), '[]')
FROM json_to_recordset($1) AS c (name text, type oid, modifier integer)

-- name: copy_rows
-- No JSON has these two characters, so each row comes out as it is.
COPY (SELECT replace(replace(array_to_string(ARRAY[{{members}}], ''), E'\n', ' '), E'\r', ' ') FROM ({{statement}}) chosen)
TO STDOUT (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')

-- name: cast_exactly
-- A source has no function of ours to raise an error with, so a cast that cannot succeed carries the message.
(CASE WHEN {{text}}::{{type}} <> {{text}}::{{base}}
      THEN ('its declared type cannot hold ' || {{text}})::integer::text ELSE {{text}} END)::{{type}}
