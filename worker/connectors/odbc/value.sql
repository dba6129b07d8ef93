-- name: sqlite_select_exactly
-- The driver would end a text at a NUL, spell a blob as X'00', and give a float too few digits to get it back.
CASE typeof({{it}})
WHEN 'text' THEN CASE WHEN instr(CAST({{it}} AS BLOB), x'00') THEN '{{mark}}' || hex({{it}}) ELSE {{it}} END
WHEN 'blob' THEN '{{mark}}' || hex({{it}})
WHEN 'real' THEN CASE {{it}} WHEN CAST(printf('%!.15g', {{it}}) AS REAL) THEN printf('%!.15g', {{it}})
                             WHEN CAST(printf('%!.16g', {{it}}) AS REAL) THEN printf('%!.16g', {{it}})
                             ELSE printf('%!.17g', {{it}}) END
ELSE {{it}} END
