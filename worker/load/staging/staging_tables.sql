-- name: publishes_all_tables
SELECT EXISTS (SELECT FROM pg_publication WHERE puballtables)

-- name: create_staging
CREATE {{persistence}} TABLE {{staging}} (
    {{columns}}_tidemark_batch integer, _tidemark_attempt integer, _tidemark_row bigint{{sent_at}}{{record}}) {{options}}
