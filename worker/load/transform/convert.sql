-- name: has_null_key
SELECT EXISTS (SELECT FROM {{rows}} WHERE num_nulls({{key}}) > 0)::integer

-- name: require_value
-- The reason is made no constant, or the planner might raise it.
coalesce({{value}}, tidemark_load.refuse({{reason}} || left(_tidemark_row::text, 0))::{{type}})

-- name: create_typed
CREATE {{persistence}} TABLE {{typed}} AS
SELECT {{nulls}}{{tags}}, NULL::text AS _tidemark_reason FROM {{rows}} s WITH NO DATA

-- name: insert_typed
INSERT INTO {{typed}} SELECT {{values}}{{tags}} FROM {{rows}} s

-- name: insert_placeholder
INSERT INTO {{typed}} ({{key}}, {{tag_names}}, _tidemark_reason) SELECT {{values}}, {{tags}}, {{reason}} FROM {{rows}} s
