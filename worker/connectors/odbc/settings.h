/* The settings of the `odbc` connector: the tables that declare them, their checks, and their typed form. */
#pragma once

#include "common/base/json.h"
#include "common/base/watermark.h"
#include "common/config/collection.h"
#include "common/config/setting.h"

/* The settings of a collection that reads through ODBC. The pointers are borrowed, and NULL for a setting that is not
 * given. Exactly one of `table` and `query` is given. */
typedef struct {
    const char *table; /* as the user wrote it */
    const char *query;
    const json_t *excluded;         /* the names of the columns that are never read */
    const json_t *key;              /* the names of the columns that the collection takes as its key */
    const json_t *watermarks;       /* the names of the watermark columns */
    const json_t *declared_columns; /* `columns`: {name: {type}} */
    int64_t batch_rows;
    int64_t timeout_ms;
    bool replaces_bad_characters;

    /* From the group `window`. */
    const char *lookback;      /* as text; see odbc_settings_lookback() */
    const char *zone;          /* the name of the time zone that the watermarks are in */
    bool watermark_is_counter; /* a number is no Unix time, however large it is */
} OdbcSettings;

extern const Setting ODBC_CONNECTION_SETTINGS[];
extern const Setting ODBC_COLLECTION_SETTINGS[];
extern const Setting ODBC_TARGET_SETTINGS[];

/* Returns the connection string in a connection's settings. */
const char *odbc_settings_url(const json_t *connection);

/* Decodes a collection's settings, which have been checked against the tables. The result borrows from them. */
OdbcSettings odbc_settings_from_collection(const Collection *collection);

/* Returns "table" or "query": the setting to blame when what the collection reads is at fault. */
const char *odbc_settings_name_relation(const OdbcSettings *settings);

/* Returns how far before the checkpoint a read starts: `window.lookback`, or its default. */
Lookback odbc_settings_lookback(const OdbcSettings *settings);

/* Returns `window.zone`, or UTC if that is not given. The caller frees it. Fails with a config error if there is no
 * such zone, which cannot happen once the settings have been checked. */
GTimeZone *odbc_settings_zone(const OdbcSettings *settings, GError **error);

/* Fails with a config error unless the URL names a driver or a DSN. Adds its passwords to the array `secrets`. */
bool odbc_settings_check_connection(const json_t *connection, json_t *secrets, GError **error);

/* Fails with a config error unless there is exactly one of `table` and `query`, and the window is valid. */
bool odbc_settings_check_collection(const json_t *collection, json_t *secrets, GError **error);
