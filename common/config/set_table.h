/* One table of a table set, which is a collection with the setting `tables`.
 *
 * Each table is a collection too, with the name SET.TABLE and with settings that are derived from the set's. A worker
 * derives them whenever the set runs. A coordinator stores them, so that the table can also be run by itself. */
#pragma once

#include "common/config/collection.h"

/* What the source has said about a table. It is stored in the clear, and so has none of the set's settings. */
typedef struct {
    char *name;    /* the source's own, without a schema */
    char *schema;  /* NULL if the source has none */
    char *table;   /* the setting `table` that reads it */
    Names *fields; /* those of its columns that the set's settings name. NULL if the source does not list columns */

    /* Its collection is SET.SCHEMA.TABLE, and it keeps its schema in the target unless the settings name another. This
     * is decided when the table first matches, so that no later change of the globs renames it or moves it. */
    bool is_qualified;

    /* The set's watermarks that it surely lacks, if its source has no watermark that serves every table. Or NULL. */
    Names *absent_watermarks;
} SetTable;

DECLARE_CODEC(SetTable, set_table, SET_TABLE_CODEC)

SetTable *set_table_copy(const SetTable *table);

/* Whether a glob of `overrides`, or one after a `!`, matches the table. A glob with a dot is matched against
 * SCHEMA.TABLE, and one without against the table's name in any schema. */
bool set_table_matches(const SetTable *table, const char *glob);

/* Returns SCHEMA.TABLE, or the table's name if it has no schema. Newly allocated. */
char *set_table_path(const SetTable *table);

/* Returns a new list of the columns that a set's settings name. Each need be in only some of its tables. */
Names *set_table_list_named_fields(const Collection *set);

/* Returns SET.TABLE or SET.SCHEMA.TABLE, newly allocated. `set_name` is the set's present name or its first. */
char *set_table_collection_name(const char *set_name, const SetTable *table);

/* Returns the table's collection as a new {name, first_name, state_key, settings}, for collection_from_json(). */
json_t *set_table_derive_collection(const Collection *set, const SetTable *table);

/* Returns the RunContext.identity of the table, given the set's parsed settings and its identity. Newly allocated. It
 * has a space in it, which the identity of no other collection has. */
char *set_table_identity(const json_t *set_settings, const char *set_identity, const SetTable *table);
