-- name: select_preview
SELECT json_build_object('rows', coalesce(json_agg(to_json(ARRAY[{{texts}}]::text[]) ORDER BY _tidemark_n), '[]'),
                         'lines', coalesce(json_agg(_tidemark_line ORDER BY _tidemark_n), '[]'))
FROM (SELECT *, (SELECT row_to_json(source.*) FROM (SELECT {{columns}}) source)::text AS _tidemark_line,
             row_number() OVER (ORDER BY _tidemark_batch, _tidemark_row, ctid) AS _tidemark_n
      FROM {{rows}}) s
