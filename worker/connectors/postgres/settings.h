/* The settings of the `postgres` connector: the tables that declare them, their checks, and their typed form. */
#pragma once

#include "common/base/json.h"
#include "common/config/setting.h"

/* The setting `scan`: how changed rows are found. */
typedef enum {
    POSTGRES_SCAN_DEFAULT, /* by xmin where that is possible, and otherwise by watermark */
    POSTGRES_SCAN_XMIN,
    POSTGRES_SCAN_WATERMARK,
} PostgresScan;

/* The settings of a collection that reads PostgreSQL. The pointers are borrowed, and NULL for a setting that is not
 * given. Exactly one of `table` and `query` is given. */
typedef struct {
    const char *table; /* as the user wrote it */
    const char *query;
    const json_t *excluded;   /* the names of the columns that are never read */
    const json_t *watermarks; /* the names of the watermark fields, each a column or "xmin" */
    bool follows_log;         /* the watermark is `log`. Where the log cannot serve, it stands for xmin */
    const char *publication;
    int64_t log_bytes_per_run;
    int64_t batch_rows;
    PostgresScan scan;
    bool accepts_row_security; /* `visible_rows`: the rows that the role may see are all that is wanted */
    const char *lookback;      /* `window.lookback`, as text for lookback_parse() */
    bool watermark_is_counter; /* `window.format` says that a number is no Unix time, however large it is */
} PostgresSettings;

extern const Setting POSTGRES_CONNECTION_SETTINGS[];
extern const Setting POSTGRES_COLLECTION_SETTINGS[];
extern const Setting POSTGRES_TARGET_SETTINGS[];

/* Decodes a collection's settings, which have been checked against the tables. The result borrows from them. */
PostgresSettings postgres_settings_from_json(const json_t *collection);

/* Returns "table" or "query": the setting to blame when what the collection reads is at fault. */
const char *postgres_settings_name_relation(const PostgresSettings *settings);

/* Fails with a config error if the URL is malformed. Adds its passwords to the array `secrets`. */
bool postgres_settings_check_connection(const json_t *connection, json_t *secrets, GError **error);

/* Fails with a config error unless there is exactly one of `table` and `query`, and the lookback is valid. */
bool postgres_settings_check_collection(const json_t *collection, json_t *secrets, GError **error);
