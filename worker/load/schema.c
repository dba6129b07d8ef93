#include "worker/load/schema.h"

#include "worker/load/schema.sql.h"

bool schema_exists(Db *db, bool *exists, GError **error)
{
    return db_get_flag(db, SQL_HAS_SCHEMA, NULL, exists, error);
}

bool schema_ensure(Db *db, GError **error)
{
    bool exists;
    return (schema_exists(db, &exists, error) && (exists || db_exec(db, SQL_CREATE_SCHEMA, NULL, error))) ||
           fail_while(error, "creating schema tidemark_load in the target");
}
