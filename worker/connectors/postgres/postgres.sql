-- name: describe_session
SELECT to_json(format('PostgreSQL %s, database %s, as %s',
                      current_setting('server_version'), current_database(), current_user))
