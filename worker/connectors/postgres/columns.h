/* The columns of a relation: which are read, what types they may have in a target, and in what format they travel.
 *
 * relation_open() calls these three functions in turn, inside the planner's transaction. */
#pragma once

#include "worker/connectors/postgres/settings.h"
#include "worker/interface/connector.h"

/* The relation whose columns are described. All is borrowed. */
typedef struct {
    const ConnectorContext *source;
    Db *db;
    const char *system_id; /* the server's; or NULL */
    const char *table;     /* the quoted name of a table or a view; NULL for a query */
    bool is_table;
    bool is_stored; /* all its rows are on this server, so its declared types and constraints hold for them */
} ColumnOwner;

/* Returns a new array [{name, type: oid, modifier}] of the columns of `from` that are not excluded, and appends their
 * names to the array `names`. Fails with a config error if the relation cannot be read, has two columns of one name,
 * lacks a column that the settings name, or has renamed an excluded one. */
json_t *postgres_columns_list(const ConnectorContext *source, const PostgresSettings *settings, Db *db,
                              const char *from, json_t *names, GError **error);

/* Returns a new array that describes the types of `columns`, which are from postgres_columns_list(). Beside what a
 * SourceColumn has, each has `base_type`, which is the name of its type or, for a domain, of the type under that.
 *
 * Also gives `stream` what else a copy takes over: the table's comment, its enums and domains, and its indexes. */
json_t *postgres_columns_describe(const ColumnOwner *owner, const json_t *columns, Stream *stream, GError **error);

/* Gives a stream the `described` columns, and COPY's binary format where that is safe. Otherwise it gets the text
 * format and the types' signatures. `server_version` is the source's, as in server_version_num. */
bool postgres_columns_plan(const ConnectorContext *source, Db *db, int64_t server_version, const json_t *described,
                           Stream *stream, GError **error);
