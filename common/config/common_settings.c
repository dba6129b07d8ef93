#include "common/config/common_settings.h"

#include "common/config/live_schema.h"
#include "common/config/route_settings.h"
#include "common/config/schedule.h"

const Setting CONNECTION_SETTINGS[] = {
    {"type", SETTING_TEXT, .required = true, .help = "The connector."},
    {"concurrency", SETTING_INTEGER, .default_value = "8", .min = 1, .max = 10000,
     .help = "Batches read from this connection at once, across the cluster."},
    {},
};

static const Setting ON_SUCCESS_SETTINGS[] = {
    {"url", SETTING_TEXT, .required = true, .secret = true, .help = "The address to POST to."},
    {"headers", SETTING_PAIRS, .help = "The request's headers, such as `Authorization`."},
    {"body", SETTING_ANY, .help = "A map to send as JSON, or a text to send as it is. By default, the run's counts."},
    {"only_if_changed", SETTING_BOOLEAN, .help = "Send nothing after a run that has written and deleted no row."},
    {},
};

const Setting COLLECTION_SETTINGS[] = {
    {"source", SETTING_TEXT, .required = true, .identity = true, .help = "The connection to read, or `local`."},
    {"target", SETTING_TEXT, .default_value = "local", .identity = true,
     .help = "The connection to load, or to write back to."},
    {"staging", SETTING_TEXT, .default_value = "local",
     .help = "For a target that is no PostgreSQL, the PostgreSQL connection that keeps what was sent."},
    {"key", SETTING_NAMES, .identity = true,
     .help = "The fields that identify a row. By default, the source's primary key."},
    {"watermark", SETTING_NAMES, .identity = true,
     .help = "The fields that grow when a row changes. Without any, every run reads everything. A PostgreSQL table "
             "needs none: `xmin` scans it for changes, and `log` follows the server's log."},
    {"etag", SETTING_TEXT,
     .help = "A field that changes whenever the row does. A row whose etag is the same is not written."},
    {"tables", SETTING_NAMES,
     .help = "Globs, as `sales.*`, in place of `table`. Each run syncs all tables that match, as of one moment. A glob "
             "after `!` leaves tables out."},
    {"overrides", SETTING_OBJECT, .help = "By glob, the settings that differ for some of the `tables`."},
    {"land", SETTING_TEXT, .choices = SETTING_CHOICES("together", "each"),
     .help = "Whether the `tables` land in one transaction, which is the default, or each in its own."},
    {"columns", SETTING_OBJECT,
     .help = "By source field: a PostgreSQL type, or a map of `type`, `default` and `name`. The others are inferred."},
    {"names", SETTING_TEXT, .choices = SETTING_CHOICES("snake_case"), .identity = true,
     .help = "How to spell the columns' names. By default, as the source does."},
    {"mask", SETTING_PAIRS, .help = "By field or path: `hash` or `redact`. The raw values never leave the worker."},
    {"mask_key", SETTING_TEXT, .secret = true, .help = "The key with which `mask` hashes."},
    {"read_renamed", SETTING_NAMES,
     .help = "Columns to read as they are, although `exclude` or `mask` lists a former name of theirs, or `mask` one "
             "that differs only in case."},
    {"mask_optional", SETTING_NAMES, .help = "The entries of `mask` that the source may lack."},
    {"freeze_schema", SETTING_BOOLEAN, .help = "Never add a column to a table that exists, nor change a type."},
    {"max_rejected", SETTING_TEXT, .default_value = "0",
     .help = "How many of a run's rows may become dead letters, as `10` or `1%`."},
    {"bad_characters", SETTING_TEXT, .default_value = "reject", .choices = SETTING_CHOICES("reject", "replace"),
     .help = "What becomes of a row with a NUL or half a surrogate pair. `replace` puts U+FFFD there."},
    {"into", SETTING_ANY, .members = INTO_SETTINGS, .help = "Where the rows go: one entry, or a list."},
    {"live", SETTING_OBJECT, .members = LIVE_SETTINGS,
     .help = "For `query` and `write`: these, and any of the connector's settings that differ, as `table`."},
    {"before", SETTING_WORDS, .help = "SQL to run in the publishing transaction, before the rows are applied."},
    {"after", SETTING_WORDS, .help = "Likewise, after them."},
    {"then", SETTING_NAMES, .help = "Collections to run after each success."},
    {"wait_for", SETTING_NAMES, .help = "Collections after which this one runs, once all of them have succeeded."},
    {"on_success", SETTING_GROUP, .members = ON_SUCCESS_SETTINGS, .is_optional = true, .has_shorthand = true,
     .help = "A request to send after each success, as to start a dbt job. One value stands for `url`."},
    {"allow_shrink", SETTING_BOOLEAN, .default_value = "false",
     .help =
         "Let a run leave the table with under half of more than 100 rows, or empty it when the source is no table."},
    {"concurrency", SETTING_INTEGER, .default_value = "4", .min = 1, .max = 10000, .help = "Batches read at once."},
    {"retries", SETTING_INTEGER, .default_value = "5", .max = 1000,
     .help = "Further attempts at a batch or a step after a transient error."},
    {"timeout", SETTING_DURATION, .default_value = "1h", .min = 100, .max = 7 * DAY_MS,
     .help = "The deadline of one attempt at a batch or a step, and of a wait for any worker."},
    {"stale_after", SETTING_DURATION, .help = "How far behind the target may fall before `status` calls it stale."},
    {"schedule", SETTING_GROUP, .members = SCHEDULE_SETTINGS, .has_shorthand = true,
     .help = "When to run. One value stands for `cron`."},
    {"full_schedule", SETTING_GROUP, .members = SCHEDULE_SETTINGS, .has_shorthand = true,
     .help = "When to read everything, whatever the checkpoint."},
    {"priority", SETTING_INTEGER, .default_value = "0", .min = -100, .max = 100,
     .help = "Runs with a higher one get free slots first. Equal ones share them."},
    {"webhook", SETTING_TEXT, .secret = true,
     .help = "An address to POST to when the collection begins to fail, goes stale, or recovers."},
    {"arrival_secret", SETTING_TEXT, .secret = true,
     .help = "With `schedule: on_arrival`, what signs a POST to `/hooks/NAME`, which starts a run."},
    {"arrival_url", SETTING_TEXT,
     .help = "That path's whole address, for a connector that can subscribe it to its source."},
    {"keep_runs", SETTING_INTEGER, .default_value = "1000", .min = 1, .max = 100000,
     .help = "How many runs, and how many checkpoints, to keep as history."},
    {"renamed_from", SETTING_TEXT, .help = "The collection's former name. It keeps its checkpoint, history and table."},
    {},
};

const Setting EXCLUDE_SETTINGS[] = {
    {"exclude", SETTING_NAMES, .identity = true,
     .help = "Fields that never leave the worker, by name or by a path such as `customer.email`."},
    {},
};
