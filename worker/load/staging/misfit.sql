-- In these, {{field}} is a column's name as a literal. {{text}} and {{json}} give its value from the typed column.

-- name: misfit_text
-- A misfit that is an object stands for bytes that no text can hold (see MISFIT_BYTES), and rejects its row. An empty
-- piece of the row is added to the reason. With a constant argument the planner might call refuse() in advance, and so
-- raise the error for every row.
(CASE jsonb_typeof(_tidemark_record->{{field}})
WHEN 'object' THEN tidemark_load.refuse({{reason}} || left(_tidemark_record::text, 0))
ELSE coalesce(_tidemark_record->>{{field}}, {{text}}) END)

-- name: misfit_json
coalesce(_tidemark_record->{{field}}, {{json}})
