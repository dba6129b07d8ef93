-- name: peek
SELECT data FROM pg_logical_slot_peek_binary_changes(
    {{slot}}, {{bound}}, NULL, 'proto_version', '1', 'publication_names', {{publication}})
