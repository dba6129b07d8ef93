/* A value on its way from a driver to PostgreSQL: how it is selected with nothing lost, and whether it fits. */
#pragma once

#include "worker/connectors/odbc/session.h"

/* What must be checked of a column's values, by its PostgreSQL type. */
typedef enum {
    VALUE_TEXT,
    VALUE_BYTES,
    VALUE_INTEGER,
    VALUE_NUMBER,
    VALUE_BOOLEAN,
    VALUE_DATE,
    VALUE_TIMESTAMP,
    VALUE_INSTANT,
    VALUE_UUID,
} ValueKind;

typedef enum {
    VALUE_FITS,
    VALUE_DOUBTFUL,       /* it is not plainly of its type, so PostgreSQL may well refuse it */
    VALUE_EXCEEDS,        /* PostgreSQL would drop a part of it with no complaint, such as an offset */
    VALUE_BAD_CHARACTERS, /* it has a NUL, or is not UTF-8 */
} ValueFit;

ValueKind value_kind_of(const char *type);

/* SQL that selects a column, which is from odbc_describe(). Newly allocated. */
char *value_select_exactly(const Odbc *odbc, const json_t *column);
/* Undoes what that SQL, or the driver, did to a value to bring it here. */
void value_restore(GString *value, ValueKind kind, Dialect dialect);

ValueFit value_check(const GString *value, ValueKind kind);
/* Puts U+FFFD for each bad character, and returns how many there were. */
int64_t value_repair(GString *value);

void value_append_hex(GString *line, const GString *value);
