-- name: is_function_or_keyword
-- Whether $1 names a function, whatever its arguments, or is a keyword of SQL.
SELECT EXISTS (SELECT FROM pg_proc WHERE proname = $1::text) OR $1::text IN (SELECT word FROM pg_get_keywords())
