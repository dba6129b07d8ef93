/* From a source's fields to columns: their names, and their types, whether the source's, declared or inferred. */
#pragma once

#include "worker/load/core/column.h"

/* Where JSON records are, and what is known of them. */
typedef struct {
    const GPtrArray *staged; /* staging's typed columns; NULL where the records are whole */
    const json_t *seen;      /* [[name, kinds]] */
    json_t *known;    /* {name: kinds} from earlier runs; `seen` is added. A field that is absent clears its column */
    bool is_sources;  /* and not a transformer's, so the collection's `columns` and `names` are about them */
    bool keeps_types; /* expressions read them, so a type must not hang on what this run saw */
} Records;

GPtrArray *fields_of_records(const TableLoad *load, const Records *records, GError **error);
/* Of a source that has types of its own. */
GPtrArray *fields_of_staging(const TableLoad *load, GError **error);
/* [[name, kinds]] of the records in a relation. */
json_t *fields_seen_in(Db *db, const char *relation, GError **error);

/* The type that is inferred from JsonKind bits. */
const char *field_type_of(int kinds);
/* The narrowest inferred type that holds every value of two others. */
const char *field_type_join(const char *a, const char *b, bool is_spelled);
/* SQL for a declared default, as text. */
char *field_default_sql(const json_t *declared);
/* Has a JSON field take `fallback` in the records that lack it. */
void field_fill_absent(Column *column, const json_t *fallback);
