-- name: has_tombstone_without_watermark
SELECT EXISTS (SELECT FROM {{rows}} s WHERE {{is_tombstone}} AND {{watermark}} IS NULL)::integer
