/* The different fields that the records of one batch have had, and the kinds of value that each has held. Publishing
 * infers the table's columns from them. Only json_records.c uses this module. */
#pragma once

#include "common/base/json.h"
#include "worker/interface/json_kind.h"

enum { JSON_FIELD_NO_INDEX = -1 };

typedef struct JsonField {
    GString *name;
    unsigned number; /* its index in JsonFields.in_order */

    int kinds;      /* the JsonKinds of its values in rows that were emitted, as bits */
    bool is_in_row; /* some emitted row has it, and not only a record that was dropped or rejected */
    bool is_time;   /* its strings are taken for dates and times where they are spelled as such */

    int64_t last_record;        /* the number, from 1, of the last record that had it */
    struct JsonField *follower; /* the field that came after it the last time, or NULL */

    /* Its index among the watermark's fields, and among the key's. Each is JSON_FIELD_NO_INDEX if it is not one. */
    int watermark_index;
    int key_index;
    GString *value; /* in the open record; kept only for a field of the watermark or of the key */
} JsonField;

typedef struct {
    GPtrArray *in_order; /* of JsonField, in order of first sight */
    GHashTable *by_name;
} JsonFields;

void json_fields_init(JsonFields *fields);
void json_fields_clear(JsonFields *fields);

/* Returns the field that has this name, or NULL. */
JsonField *json_fields_find(const JsonFields *fields, const char *name);

/* Adds a field whose name is new, and returns it. `fields` owns it. */
JsonField *json_fields_add(JsonFields *fields, const char *name);

/* Returns a new array of [name, kinds] for each field that some row had, which is an accumulator's `columns`. */
json_t *json_fields_to_columns(const JsonFields *fields);
