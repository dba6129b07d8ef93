-- name: borrow
-- A publication for all tables calls for unlogged staging, whose rows a crash could take away from under a loan.
SELECT CASE WHEN NOT EXISTS (SELECT FROM pg_publication WHERE puballtables)
            THEN tidemark_load.kept_staging_borrow($1, $2, $3, $4, $5, $6) END

-- name: is_lent
SELECT to_regclass('tidemark_load.' || name) IS NOT NULL
FROM tidemark_load.kept_staging
WHERE scope = $1 AND name = $2 AND load = $3
