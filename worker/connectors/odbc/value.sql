-- name: sqlite_select_exactly
-- Selects a column of SQLite's, which may hold a value of any type, so that its text loses nothing.
-- The driver would end a text at a NUL and spell a blob as X'00', so those come in hex, after {{hex_prefix}}. It would
-- give a float too few digits to get it back, so that comes with the fewest from 15 to 17 that do.
-- The scope of a stored digest may have a hash of this text, white space and all.
CASE typeof({{name}})
WHEN 'text' THEN CASE WHEN instr(CAST({{name}} AS BLOB), x'00') THEN '{{hex_prefix}}' || hex({{name}}) ELSE {{name}} END
WHEN 'blob' THEN '{{hex_prefix}}' || hex({{name}})
WHEN 'real' THEN CASE {{name}} WHEN CAST(printf('%!.15g', {{name}}) AS REAL) THEN printf('%!.15g', {{name}})
                             WHEN CAST(printf('%!.16g', {{name}}) AS REAL) THEN printf('%!.16g', {{name}})
                             ELSE printf('%!.17g', {{name}}) END
ELSE {{name}} END
