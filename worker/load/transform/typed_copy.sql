-- In create_copy and insert_rows, the lists {{nulls}} and {{values}} end in a comma, because they may be empty.

-- name: create_copy
-- Makes the empty copy. It selects from {{rows}} only to learn the types of the tags.
CREATE {{persistence}} TABLE {{copy}} AS
SELECT {{nulls}}{{tags}}, NULL::text AS _tidemark_reason FROM {{rows}} s
WITH NO DATA

-- name: insert_rows
INSERT INTO {{copy}} SELECT {{values}}{{tags}} FROM {{rows}} s

-- name: insert_placeholder
INSERT INTO {{copy}} ({{key}}, {{tag_names}}, _tidemark_reason)
SELECT {{key_values}}, {{tags}}, {{reason}} FROM {{rows}} s

-- name: require_value
-- Gives {{value}}, or raises {{reason}} if that is NULL. The empty string that is taken from the row keeps the call
-- from being a constant, which the planner might evaluate, and so raise, though no row needs it.
coalesce({{value}}, tidemark_load.refuse({{reason}} || left(_tidemark_row::text, 0))::{{type}})
