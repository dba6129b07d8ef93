-- name: peek
SELECT data FROM pg_logical_slot_peek_binary_changes(
    {{slot}}, {{bound}}, NULL, 'proto_version', '1', 'publication_names', {{publication}})

-- name: allow_large_transactions
-- The server writes a transaction that outgrows this setting to files, one change at a time, and then takes nearly three
-- times as long to decode it. It takes the memory only if a transaction needs it. A value that the user has set stays.
SELECT set_config('logical_decoding_work_mem', wanted_kib::text, true)
FROM pg_settings, least(pg_size_bytes(current_setting('shared_buffers')) / 4 / 1024, 512 * 1024) AS wanted_kib
WHERE name = 'logical_decoding_work_mem' AND source = 'default' AND setting::bigint < wanted_kib
