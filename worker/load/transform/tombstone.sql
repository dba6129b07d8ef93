-- name: has_tombstone_without_watermark
SELECT EXISTS (SELECT FROM {{rows}} s WHERE {{is_tombstone}} AND {{watermark}} IS NULL)::integer

-- name: is_marked_as_tombstone
-- The field is ROW_TOMBSTONE. A row in typed columns has no record.
(_tidemark_record->'@tombstone' IS NOT NULL)
