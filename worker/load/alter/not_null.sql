-- name: has_null
-- Unlike IS NULL, this is false for a composite value whose fields are all NULL.
SELECT EXISTS (SELECT FROM {{relation}} WHERE num_nulls({{columns}}) > 0)::integer

-- name: add_check
SELECT tidemark_load.lock_table({{literal}}, 1);
ALTER TABLE {{table}} DROP CONSTRAINT IF EXISTS _tidemark_not_null,
                      ADD CONSTRAINT _tidemark_not_null CHECK ({{have_values}}) NOT VALID

-- name: validate_check
ALTER TABLE {{table}} VALIDATE CONSTRAINT _tidemark_not_null

-- name: replace_check
SELECT tidemark_load.lock_table({{literal}}, 1);
ALTER TABLE {{table}} {{actions}};
ALTER TABLE {{table}} DROP CONSTRAINT _tidemark_not_null;
UPDATE tidemark_load.writer SET lacks_not_null = false WHERE target = {{literal}}::regclass AND lacks_not_null
