-- name: list_writers
-- Lists the transactions that have an id, oldest first, as [{xid, name}]. With $1, only those of this database. Unless
-- $2 is NULL, only those that are in that earlier list. Every role may see these columns of others' sessions.
SELECT coalesce(json_agg(json_build_object('xid', xid::text, 'name', name) ORDER BY age(xid) DESC), '[]')
FROM (SELECT backend_xid, datname, format('the session %s (role %s, database %s)', pid, usename, datname)
      FROM pg_stat_activity WHERE backend_xid IS NOT NULL
      UNION ALL
      SELECT transaction, database, format('the prepared transaction %L (database %s)', gid, database)
      FROM pg_prepared_xacts) AS writer (xid, database, name)
WHERE (database = current_database() OR NOT $1)
  AND ($2::jsonb IS NULL OR xid::text IN (SELECT known->>'xid' FROM jsonb_array_elements($2::jsonb) known))
