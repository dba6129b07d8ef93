/* One table of a table set, which is a collection with the setting `tables`.
 *
 * Each table is a collection too, with the name SET.TABLE and with settings that are derived from the set's. A worker
 * derives them whenever the set runs. A coordinator stores them, so that the table can also be run by itself. */
#pragma once

#include "common/config/collection.h"

/* What the source has said about a table. It is stored in the clear, and so has none of the set's settings. */
typedef struct {
    char *name;    /* within the set, and in the target */
    char *table;   /* the setting `table` that reads it */
    Names *fields; /* those of its columns that the set's settings name. NULL if the source does not list columns */
} SetTable;

DECLARE_CODEC(SetTable, set_table, SET_TABLE_CODEC)

SetTable *set_table_copy(const SetTable *table);

/* Returns a new list of the columns that a set's settings name. Each need be in only some of its tables. */
Names *set_table_list_named_fields(const Collection *set);

/* Returns the name SET.TABLE, newly allocated. `set_name` is the set's present name or its first. */
char *set_table_collection_name(const char *set_name, const SetTable *table);

/* Returns the table's collection as a new {name, first_name, state_key, settings}, for collection_from_json(). */
json_t *set_table_derive_collection(const Collection *set, const SetTable *table);

/* Returns the RunContext.identity of the table, given that of the set. Newly allocated. */
char *set_table_identity(const char *set_identity, const SetTable *table);
