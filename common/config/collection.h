/* A collection and a connection as a task is given them: decoded from the settings that config.h has checked.
 *
 * The structs have a field for each setting that Tidemark itself acts on during a run. The settings of the connector
 * are known only to the connector, and stay JSON. */
#pragma once

#include "common/config/route.h"

typedef struct {
    char *name;
    char *type;       /* the connector's name */
    json_t *settings; /* NULL for the connection `local`, whose address each worker has for itself */
    char *state_key;  /* seals what is stored for the connection, such as a shared token; or NULL */
} Connection;

DECLARE_CODEC(Connection, connection, CONNECTION_CODEC)

/* Whether it is Tidemark's own database. `connection` may be NULL. */
bool connection_is_local(const Connection *connection);

/* The table whose rows are the items of a `for_each` that names another collection. */
typedef struct {
    char *collection;
    char *schema;
    char *table;
    json_t *scope;      /* {column: value} of that collection's rows; or NULL */
    bool marks_rows;    /* rows that have left its source stay in the table, with a mark */
    bool keeps_history; /* it has `mode: history` */
} ParentTable;

/* For a collection whose `target` is no PostgreSQL. Its rows go through an outbox in its `staging` connection. */
typedef struct {
    char *connection;          /* the name that `target` gives; NULL if the collection does not write back */
    json_t *settings;          /* those of `into` that belong to the connector; see write_settings.h */
    char *destination;         /* a hash of where the rows go. When it changes, every row is sent again */
    bool removes;              /* the settings ask for rows to be removed there */
    bool creates;              /* sending a new row twice would make two rows there */
    bool wants_changed_fields; /* the connector is told in which fields a row has changed */
} WriteBack;

typedef enum { LAND_TOGETHER, LAND_EACH } Landing;
typedef enum { NAMES_AS_SOURCE, NAMES_SNAKE_CASE } ColumnNaming;
typedef enum { BAD_CHARACTERS_REJECT, BAD_CHARACTERS_REPLACE } BadCharacters;

typedef struct {
    char *name;
    char *first_name; /* what it was first called. The target knows it by this name, which renaming does not change */
    char *state_key;  /* seals secrets in its checkpoint and its batches; or NULL */
    json_t *settings; /* all of them. The fields below are decoded from here, and connectors read their own */

    /* What is read. A list that is not set is NULL. */
    Names *key;
    Names *watermark;
    Names *exclude;
    Names *exclude_of_set; /* for a table of a set, the set's `exclude`, of which its own is a part */
    Names *read_renamed;
    json_t *masks; /* the setting `mask`, as {entry: method}; see mask.h */
    char *mask_key;
    Names *optional_masks;
    char *etag;
    Names *table_globs;  /* the setting `tables`, which makes the collection a table set; see set_table.h */
    ParentTable *parent; /* or NULL */
    json_t *resume;      /* the setting of an API that hands out its own position; or NULL */
    char *backfill;      /* the collection that runs in place of this feed's first read; or NULL */
    json_t *live;        /* see live_schema.h */

    /* How the rows are loaded. */
    GPtrArray *routes;        /* of Route */
    json_t *declared_columns; /* the setting `columns`, as {field: {type, default, name}}; or NULL */
    Landing landing;          /* whether the tables of a set share one transaction */
    ColumnNaming naming;
    BadCharacters bad_characters;
    char *max_rejected; /* as the user wrote it; see collection_max_rejected() */
    bool freezes_schema;
    bool allow_shrink;
    Names *before_sql;
    Names *after_sql;
    char *backfill_partner; /* the first name of its backfill, or of the feed that it is the backfill of; or NULL */
    WriteBack write_back;
    TwoWayPartner *two_way; /* for a write-back, the collection that loads the table which it sends; or NULL */

    /* How it is run. */
    int64_t timeout_ms;
    int64_t retries;
    int64_t concurrency;
    int64_t priority;
    Names *followers; /* the setting `then` */
} Collection;

DECLARE_CODEC(Collection, collection, COLLECTION_CODEC)

/* Returns a collection of the same names with other settings, such as those for a live read. It shares `settings`. */
Collection *collection_with_settings(const Collection *collection, json_t *settings, GError **error);

/* Whether a collection's settings have `watermark: log`, whatever that means in them. */
bool settings_name_log(const json_t *settings);

/* Whether they have it, and it means the source's log. It means a column of that name for a query, beside `scan`, and
 * with a connector that follows no log. For a table set, this leaves out the overrides; see set_overrides.h. */
bool settings_ask_for_log(const json_t *settings);

/* Changes `identity`, which is from settings_identity() for `settings`, so that it is the same for the log as for xmin.
 * The connector tells their checkpoints apart by itself, so a collection moves between them without --reload. */
void settings_equate_log_with_xmin(const json_t *settings, json_t *identity);

bool collection_writes_back(const Collection *collection);

/* Whether a statement of `before` or `after` may refer to the table or the column `name`. */
bool collection_sql_mentions(const Collection *collection, const char *name);

/* Whether any route asks for the rows that the source lacks to be removed. */
bool collection_removes_missing(const Collection *collection);

/* Whether any route has `mode: replace`, which needs a complete read on every run. */
bool collection_replaces_table(const Collection *collection);

/* Whether any of its routes has `mode: history`. */
bool collection_keeps_history(const Collection *collection);

/* The number of rows that a run may reject, if it has read `row_count`. While that number is not known, pass
 * ROW_COUNT_UNKNOWN: a limit that is a share of the rows then allows any number, unless the share is 0. */
enum { ROW_COUNT_UNKNOWN = -1 };
int64_t collection_max_rejected(const Collection *collection, int64_t row_count);

/* The name that a source's field gets in a table, by the settings `columns` and `names`. With a NULL `collection`, the
 * field keeps its name. A name that PostgreSQL would cut or refuse ends in a hash. Newly allocated. */
char *collection_column_name(const Collection *collection, const char *field);

/* The source's fields that the settings name as the key, or NULL. */
const Names *collection_source_key(const Collection *collection);

/* Whether the collection's key, or that of any route, names a source's field or its column. */
bool collection_has_in_key(const Collection *collection, const char *field);

/* Whether every route matches rows by a key, so that a row which is read twice is still stored once. */
bool collection_is_keyed(const Collection *collection, bool source_has_key);

/* Whether `exclude` lists the source's `field`, by that name or by its column's. */
bool collection_excludes(const Collection *collection, const char *field);
