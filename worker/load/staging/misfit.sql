-- name: misfit_text
-- The reason is made no constant, or the planner might raise it.
(CASE jsonb_typeof(_tidemark_record->{{field}})
WHEN 'object' THEN tidemark_load.refuse({{reason}} || left(_tidemark_record::text, 0))
ELSE coalesce(_tidemark_record->>{{field}}, {{text}}) END)

-- name: misfit_json
coalesce(_tidemark_record->{{field}}, {{json}})
