-- name: compare_text
-- Compares the jsonb {{value}} by its text.
({{value}} #>> '{}') COLLATE "C" {{comparison}} {{literal}}

-- name: compare_number
-- For a {{literal}} that looks like a number: compares the jsonb {{value}} as a number if it is one, and else as text.
CASE WHEN jsonb_typeof({{value}}) = 'number' THEN ({{value}})::numeric {{comparison}} {{literal}}
     ELSE ({{value}} #>> '{}') COLLATE "C" {{comparison}} {{literal}} END

-- name: name_types
-- Turns [{name, type: oid, modifier}] into [{name, type: its name}].
SELECT coalesce(json_agg(json_build_object('name', name, 'type', format_type(type, modifier))), '[]')
FROM json_to_recordset($1) AS c (name text, type oid, modifier integer)

-- name: copy_rows
-- One line of JSON for each row of {{statement}}, joined from the texts {{pieces}}. No JSON has the two characters that
-- serve as quote and delimiter, so each line comes out as it is.
COPY (SELECT replace(replace(array_to_string(ARRAY[{{pieces}}], ''), E'\n', ' '), E'\r', ' ')
      FROM ({{statement}}) chosen)
TO STDOUT (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')
