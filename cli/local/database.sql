-- name: set_up
-- For postgres --single -j. Nobody can log in as the superuser, which has no password.
CREATE ROLE tidemark_coordinator LOGIN PASSWORD {{coordinator_password}};
CREATE ROLE tidemark_user LOGIN PASSWORD {{user_password}};
ALTER ROLE tidemark_coordinator SET search_path = pg_catalog;
GRANT CREATE ON DATABASE postgres TO tidemark_user;
ALTER SCHEMA public OWNER TO tidemark_user;
CREATE SCHEMA tidemark AUTHORIZATION tidemark_coordinator;
GRANT USAGE ON SCHEMA tidemark TO tidemark_user;
ALTER DEFAULT PRIVILEGES FOR ROLE tidemark_coordinator IN SCHEMA tidemark GRANT SELECT ON TABLES TO tidemark_user;
