-- name: read_defaults
-- Returns two defaults that a new session of this role would have, whatever another client has set in this one:
-- synchronous_commit, with 'on' in place of 'off', and whether a transaction may write.
SELECT (SELECT coalesce(nullif(reset_val, 'off'), 'on') FROM pg_settings WHERE name = 'synchronous_commit'),
       (SELECT reset_val = 'off' FROM pg_settings WHERE name = 'default_transaction_read_only')

-- name: begin_for_one_statement
-- Without the timeout, a client that freezes before its COMMIT would keep the statement's locks.
SET LOCAL idle_in_transaction_session_timeout = '5s'; BEGIN
