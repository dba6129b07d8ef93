-- Each of these is an expression, which server.c puts into a SELECT.

-- name: basics
-- The facts that every server tells.
json_build_object('started', extract(epoch FROM pg_postmaster_start_time())::text,
                  'next_xid', pg_snapshot_xmax(pg_current_snapshot())::text::bigint,
                  'version', current_setting('server_version_num')::integer,
                  'is_standby', pg_is_in_recovery())

-- name: system_id
(pg_control_system()).system_identifier::text

-- name: timeline
-- The name of any WAL file begins with the present timeline, so the present position is not needed.
CASE WHEN pg_is_in_recovery() THEN 'standby ' || (pg_control_checkpoint()).timeline_id
     ELSE left(pg_walfile_name('1/1'), 8) END

-- name: recovered
-- A value that changes at each recovery from a crash.
-- A recovery discards the statistics, also when one backend has crashed and the postmaster stays up. Of the times at
-- which they were reset, the archiver's is the one that people are least likely to reset by hand.
extract(epoch FROM (pg_stat_get_archiver()).stats_reset)::text
