-- $1 is the installation, $2 the collection, and $3 the hash of the address.

-- name: has_rows_elsewhere
-- An address at which no row has arrived, such as a mistyped one, can be changed freely.
SELECT CASE WHEN address <> $3
            THEN EXISTS (SELECT FROM tidemark_load.outbox WHERE (installation, collection) = ($1, $2) AND is_known)
            ELSE false END
FROM tidemark_load.receipt WHERE (installation, collection) = ($1, $2)

-- name: has_ids
SELECT EXISTS (SELECT FROM tidemark_load.outbox
               WHERE (installation, collection) = ($1, $2) AND is_known AND remote_id IS NOT NULL)

-- name: note_address
UPDATE tidemark_load.receipt SET address = $3
WHERE (installation, collection) = ($1, $2) AND address IS DISTINCT FROM $3
