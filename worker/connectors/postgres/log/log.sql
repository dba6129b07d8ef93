-- name: find_bound
-- Every transaction that this snapshot sees has logged its commit before the LSN.
SELECT to_json(pg_current_wal_insert_lsn())

-- name: is_flushed
SELECT pg_current_wal_flush_lsn() >= $1::pg_lsn

-- name: flush_log
-- Committing flushes all of the log before the commit, but only if the transaction has logged something. An empty
-- message is the least that it can log, and changes no data.
BEGIN READ WRITE;
SET LOCAL synchronous_commit = local;
SELECT pg_logical_emit_message(true, 'tidemark', ''::text)
