-- name: list_open_transactions
-- {virtual id: whether it is prepared} for each open transaction of this database, other than those of Tidemark's
-- readers and of the server's own processes. pg_stat_activity hides xact_start from most roles, but pg_locks hides
-- nothing. A prepared transaction's locks have no pid. SIRead locks outlast their transaction, so they do not count.
SELECT coalesce(json_object_agg(virtualtransaction, prepared), '{}')
FROM (SELECT virtualtransaction, bool_and(l.pid IS NULL) AS prepared
      FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid), pg_database d
      WHERE d.datname = current_database() AND d.oid IN (l.database, a.datid) AND l.mode <> 'SIReadLock'
        AND (l.pid IS NULL OR (a.usesysid IS NOT NULL AND a.application_name NOT LIKE 'tidemark read %'))
      GROUP BY 1) open
