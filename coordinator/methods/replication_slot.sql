-- name: list_slots
-- The rows of tidemark.replication_slot_status. `has_just_failed` marks those whose ids are in the array $1.
SELECT coalesce(jsonb_agg(to_jsonb(s) - 'id' || jsonb_build_object('has_just_failed', $1::jsonb @> to_jsonb(id))
                          ORDER BY name, id), '[]')
FROM tidemark.replication_slot_status s
