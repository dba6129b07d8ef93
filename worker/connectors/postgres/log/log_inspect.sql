-- name: identify_database
-- The moment at which a server started tells it from every other, even from its own replicas and restored copies.
SELECT to_json(extract(epoch FROM pg_postmaster_start_time()) || ' ' || current_database())
