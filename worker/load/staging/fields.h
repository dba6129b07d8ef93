/* Turns a source's fields into the columns that a route starts from: each with its name, its type, and the SQL that
 * reads it from staging.
 *
 * A field's name may be changed by the settings `columns` and `names`. Its type is the first of these that there is:
 *
 *   1. The type that the setting `columns` gives it.
 *   2. The type that the source has for it, or declares for a field of its JSON records.
 *   3. The type that is inferred from its values; see worker/format/inferred_type.h.
 *
 * Nothing is cast here. A column whose staged values are not yet of its type has no Column.value. */
#pragma once

#include "worker/format/inferred_type.h"
#include "worker/load/core/column.h"

/* How some JSON records are stored, and what is known of their fields. "Kinds" are JsonKind bits. */
typedef struct {
    /* The typed columns of staging; see layout.h. NULL if every record is whole in STAGING_RECORD. */
    const GPtrArray *staged;

    /* [[name, kinds]] of the fields that these records have. NULL or empty if there are no records. */
    const json_t *seen;

    /* {name: kinds} of the fields that earlier runs have seen. Each of them stays a column, which a record that lacks
     * the field sets to NULL. fields_of_records() adds `seen` to it. */
    json_t *known;

    /* The records are the source's and not a transformer's, so the collection's `columns`, `names` and `key`, and what
     * the source declares, are about their fields. */
    bool is_from_source;

    /* Types follow from the kinds in `known` too. Expressions read the fields, and must not find other types in each
     * run, depending on the values that it happens to bring. */
    bool merges_known_kinds;
} Records;

/* Returns a new list of the columns of JSON records. Fails with ERROR_DATA if there are too many fields, or if two
 * would have the same name, and with a config error if `columns` gives a type that the target lacks. */
GPtrArray *fields_of_records(const TableLoad *load, const Records *records, GError **error);

/* Returns a new list of the columns of a source that has types of its own, followed by those that the setting `columns`
 * adds by giving them a default. Fails with ERROR_DATA if two would have the same name, and with a config error if
 * `columns` names an unknown field or type. */
GPtrArray *fields_of_staging(const TableLoad *load, GError **error);

/* Scans a table or a query that has JSON records in STAGING_RECORD, and returns a new [[name, kinds]] of their
 * fields. */
json_t *fields_list_kinds(Db *db, const char *relation, GError **error);

/* Returns SQL of type text for the default in `declaration`, which is {type, default}. Newly allocated. */
char *field_default_sql(const json_t *declaration);

/* Changes the SQL of a JSON field's column, so that it gives `default_value` for the records that lack the field. The
 * column then counts as declared. */
void field_fill_absent(Column *column, const json_t *default_value);
