-- name: set_up
-- Makes the roles and schema tidemark in a new database. deploy/postgres runs this file too.
--
-- It is run by `postgres --single -j`, to which a blank line would end the command, so it has none.
-- Nobody can log in as the superuser, which has no password.
--
-- The coordinator has a role of its own. Workers and users' SQL share the other.
CREATE ROLE tidemark_coordinator LOGIN PASSWORD {{coordinator_password}};
CREATE ROLE tidemark_user LOGIN PASSWORD {{user_password}};
-- No function or table that a user creates may stand in for one that the coordinator names.
ALTER ROLE tidemark_coordinator SET search_path = pg_catalog;
-- The user creates the schemas and tables that collections are loaded into.
GRANT CREATE ON DATABASE postgres TO tidemark_user;
ALTER SCHEMA public OWNER TO tidemark_user;
-- Schema tidemark is the coordinator's. The user may only read its tables.
CREATE SCHEMA tidemark AUTHORIZATION tidemark_coordinator;
GRANT USAGE ON SCHEMA tidemark TO tidemark_user;
ALTER DEFAULT PRIVILEGES FOR ROLE tidemark_coordinator IN SCHEMA tidemark GRANT SELECT ON TABLES TO tidemark_user;
