/* A column of an ODBC result, and the PostgreSQL type that can hold its values. */
#pragma once

#include <sqltypes.h>

#include "common/base/json.h"
#include "worker/connectors/odbc/narrow_type.h"

/* The PostgreSQL types that ODBC's values are staged in. */
typedef enum {
    ODBC_TYPE_TEXT,
    ODBC_TYPE_BYTEA,
    ODBC_TYPE_BIGINT,
    ODBC_TYPE_NUMERIC,
    ODBC_TYPE_REAL,
    ODBC_TYPE_DOUBLE,
    ODBC_TYPE_BOOLEAN,
    ODBC_TYPE_DATE,
    ODBC_TYPE_TIMESTAMP,
    ODBC_TYPE_TIMESTAMPTZ, /* no driver's column has it, but the settings may ask for it */
    ODBC_TYPE_UUID,
} OdbcType;

/* Returns a type's name in PostgreSQL. */
const char *odbc_type_name(OdbcType type);

/* Returns the type that has this name, or ODBC_TYPE_TEXT if none has. */
OdbcType odbc_type_from_name(const char *name);

enum { ODBC_NO_SCALE = -1 };

typedef struct {
    char *name;
    OdbcType type;
    NarrowType narrow; /* it counts only for a table that enforces its types */
    bool is_varchar;   /* ODBC_TYPE_TEXT also stands for types that compare differently, such as CHAR and ENUM */
    bool is_time;      /* a date or a timestamp, even one that is so fine that it must be staged as text */
    bool is_required;  /* NOT NULL */
    int scale;         /* the digits that it keeps after a point, or ODBC_NO_SCALE if it has no such limit */
    int64_t length;    /* the characters that a varchar holds; otherwise 0 */
} OdbcColumn;

/* Describes the column `number`, counting from 1, of the result that `statement` has. The caller frees it. */
OdbcColumn *odbc_column_describe(SQLHSTMT statement, SQLUSMALLINT number);

/* Sets the narrow type of the column `name` in `columns` to what the database's catalog says, which is `type` as for
 * narrow_type_parse(). Does nothing if there is no such column, or the driver gives it a type of another family. */
void odbc_column_narrow(GPtrArray *columns, const char *name, const char *type);

/* Returns a copy, which the caller frees. */
OdbcColumn *odbc_column_copy(const OdbcColumn *column);
void odbc_column_free(void *column);

/* Returns the column of this name in `columns`, an array of OdbcColumn. NULL if there is none, or `name` is NULL. */
const OdbcColumn *odbc_column_find(const GPtrArray *columns, const char *name);

/* Convert to and from the form in which a plan carries a column. The caller frees each result. */
json_t *odbc_column_to_json(const OdbcColumn *column);
OdbcColumn *odbc_column_from_json(const json_t *json);
