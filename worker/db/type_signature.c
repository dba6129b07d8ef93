#include "worker/db/type_signature.h"

#include "worker/db/type_signature.sql.h"

json_t *type_signature_find_all(Db *db, const json_t *columns, GError **error)
{
    return db_get_json(db, SQL_FIND_SIGNATURES, DB_ARGS(columns), error);
}
