-- name: has_null_key
SELECT EXISTS (SELECT FROM {{rows}} WHERE num_nulls({{key}}) > 0)::integer
