/* The list of all commands, and the options that several of them share.
 *
 * To add a command, define its Command in a file of this folder, declare it here, and add it to COMMANDS in
 * commands.c. Then run `make docs`. */
#pragma once

#include "cli/command.h"
#include "common/protocol/task_request.h"

/* Every command, in the order of `tidemark --help`. Ends with NULL. */
extern const Command *const COMMANDS[];

/* Returns the command called `name`, or NULL. */
const Command *commands_find(const char *name);

extern const Command APPLY_COMMAND;             /* apply.c */
extern const Command CHECK_COMMAND;             /* check.c */
extern const Command CHECKPOINT_COMMAND;        /* checkpoint.c */
extern const Command CONNECT_COMMAND;           /* connect.c */
extern const Command CONNECTOR_COMMAND;         /* connector.c */
extern const Command PLUGIN_COMMAND;            /* connector.c */
extern const Command MIGRATE_COMMAND;           /* database.c */
extern const Command SQL_COMMAND;               /* database.c */
extern const Command DEAD_LETTERS_COMMAND;      /* dead_letters.c */
extern const Command INIT_COMMAND;              /* init.c */
extern const Command PREVIEW_COMMAND;           /* preview.c */
extern const Command QUERY_COMMAND;             /* query.c */
extern const Command REFERENCE_COMMAND;         /* reference.c */
extern const Command RUN_COMMAND;               /* run.c */
extern const Command RETRY_COMMAND;             /* run.c */
extern const Command CANCEL_COMMAND;            /* run.c */
extern const Command SCHEDULE_COMMAND;          /* schedule.c */
extern const Command PAUSE_COMMAND;             /* schedule.c */
extern const Command RESUME_COMMAND;            /* schedule.c */
extern const Command KEYGEN_COMMAND;            /* secrets.c */
extern const Command REKEY_COMMAND;             /* secrets.c */
extern const Command COORDINATOR_COMMAND;       /* serve.c */
extern const Command WORKER_COMMAND;            /* serve.c */
extern const Command SLOT_COMMAND;              /* serve.c */
extern const Command STATUS_COMMAND;            /* status.c */
extern const Command RUNS_COMMAND;              /* status.c */
extern const Command REPLICATION_SLOTS_COMMAND; /* status.c */
extern const Command WORKERS_COMMAND;           /* status.c */
extern const Command SYNC_COMMAND;              /* sync.c */
extern const Command UP_COMMAND;                /* sync.c */
extern const Command VERIFY_COMMAND;            /* verify.c */
extern const Command WRITE_COMMAND;             /* write.c */
extern const Command REMOVE_ALL_COMMAND;        /* write.c */

/* How many workers a command starts for its runs, where no coordinator is up. */
enum { DEFAULT_WORKERS = 2 };

/* clang-format off */
#define OPTION_FILE {.name = "file", .type = SETTING_TEXT, .default_value = DEFAULT_CONFIG_FILE, \
                     .help = "The configuration file, beside which local state is kept."}
#define OPTION_JSON {.name = "json", .type = SETTING_BOOLEAN, .help = "Print JSON."}
#define OPTION_LIMIT {.name = "limit", .type = SETTING_INTEGER, .default_value = "20", .min = 1, .max = 10000, \
                      .help = "How many to list."}
#define OPTION_FULL {.name = "full", .type = SETTING_BOOLEAN, .help = "Read everything, whatever the checkpoint."}
#define OPTION_ALLOW_SHRINK {.name = "allow-shrink", .type = SETTING_BOOLEAN, \
                             .help = "Let a table become empty, or lose more than half of its rows."}
#define OPTION_RELOAD {.name = "reload", .type = SETTING_NAMES, \
                       .help = "Let this collection lose a checkpoint that the file's changes make wrong."}
/* clang-format on */

/* Runs a task that needs neither a coordinator nor a database in this process, and returns its result, which the
 * caller owns. Returns NULL if the task fails. Defined in check.c. */
json_t *run_task_here(const Invocation *invocation, TaskRequest *request, GError **error);
