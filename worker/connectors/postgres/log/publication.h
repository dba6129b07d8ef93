/* The publication that tells the server which tables' changes a collection wants.
 *
 * Tidemark makes one for each collection, and keeps in it just the tables that have no obstacle. It never has a row
 * filter or a column list, either of which can make the application's updates fail. A publication that belongs to
 * another role, or that the setting `publication` names, is used as it is. */
#pragma once

#include "worker/connectors/postgres/log/log_table.h"

typedef struct {
    char *name;
    bool exists;
    bool is_managed;              /* Tidemark may change it */
    char *identity;               /* differs if it may have left out changes for a time. NULL unless it exists */
    json_t *tables;               /* {oid: quoted name} of those that it lists */
    bool may_create;              /* the role may make publications in this database */
    bool is_complete;             /* it publishes every kind of change */
    bool knows_generated_columns; /* the server is of version 18 or later */
} Publication;

DECLARE_CODEC(Publication, publication, PUBLICATION_CODEC)

/* Describes the publication `name`, which need not exist. One that `is_given` by the user is never changed. Fails with
 * a config error if it leaves out some kind of change. */
Publication *publication_describe(Db *db, const char *name, bool is_given, GError **error);

/* Makes or changes the publication as far as the role may, so that it has those of the LogTables that have no obstacle,
 * and no other. Sets `*has_changed` if it did anything. Fails with a config error that has the SQL to run if there are
 * such tables, and none can be published. */
bool publication_fit(Db *db, const Publication *publication, const GPtrArray *tables, bool *has_changed,
                     GError **error);

/* Whether publication_fit() would add a table that is not in the publication. */
bool publication_can_add(const Publication *publication, const LogTable *table);

/* Returns the SQL by which their owner would publish those of the LogTables that have no obstacle and are not
 * published, newly allocated. Returns NULL if there are none. */
char *publication_spell_missing(const Publication *publication, const GPtrArray *tables);

/* Takes the tables that now have an obstacle out of the publication `name`, if that is Tidemark's to change. This is
 * for a run that has failed, and may not have come to publication_fit(). */
bool publication_withdraw_unfit(Db *db, const char *name, GError **error);

/* Drops the publication if it exists and is Tidemark's to change. */
bool publication_drop(Db *db, const Publication *publication, GError **error);
