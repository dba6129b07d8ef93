-- name: read_defaults
-- What a new session of this role would have, whatever another client has set in this one.
SELECT (SELECT coalesce(nullif(reset_val, 'off'), 'on') FROM pg_settings WHERE name = 'synchronous_commit'),
       (SELECT reset_val = 'off' FROM pg_settings WHERE name = 'default_transaction_read_only')

-- name: begin_for_one_statement
-- A client that freezes before its COMMIT would otherwise keep the statement's locks.
SET LOCAL idle_in_transaction_session_timeout = '5s'; BEGIN
