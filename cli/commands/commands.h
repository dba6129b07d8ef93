/* Every command, in the order of `tidemark --help`. */
#pragma once

#include "cli/command.h"

/* Ends with NULL. */
extern const Command *const COMMANDS[];

extern const Command INIT_COMMAND;                                      /* init.c */
extern const Command APPLY_COMMAND;                                     /* apply.c */
extern const Command CONNECTOR_COMMAND, PLUGIN_COMMAND;                 /* connector.c */
extern const Command QUERY_COMMAND;                                     /* query.c */
extern const Command WRITE_COMMAND, REMOVE_ALL_COMMAND;                 /* write.c */
extern const Command VERIFY_COMMAND;                                    /* verify.c */
extern const Command CHECK_COMMAND;                                     /* check.c */
extern const Command PREVIEW_COMMAND, DEAD_LETTERS_COMMAND;             /* rows.c */
extern const Command SYNC_COMMAND, UP_COMMAND;                          /* sync.c */
extern const Command RUN_COMMAND, RETRY_COMMAND, CANCEL_COMMAND;        /* run.c */
extern const Command SCHEDULE_COMMAND, PAUSE_COMMAND, RESUME_COMMAND;   /* schedule.c */
extern const Command STATUS_COMMAND, RUNS_COMMAND, WORKERS_COMMAND;     /* status.c */
extern const Command CHECKPOINT_COMMAND;                                /* checkpoint.c */
extern const Command COORDINATOR_COMMAND, WORKER_COMMAND, SLOT_COMMAND; /* serve.c */
extern const Command MIGRATE_COMMAND, SQL_COMMAND;                      /* database.c */
extern const Command KEYGEN_COMMAND, REKEY_COMMAND;                     /* secrets.c */
extern const Command REFERENCE_COMMAND;                                 /* reference.c */

enum { DEFAULT_WORKERS = 2 }; /* for a run, where no coordinator is up */

/* clang-format off */
#define OPTION_FULL {"full", SETTING_BOOLEAN, .help = "Read everything, whatever the checkpoint."}
#define OPTION_ALLOW_SHRINK {"allow-shrink", SETTING_BOOLEAN, \
                             .help = "Let a table become empty, or lose more than half of its rows."}
#define OPTION_RELOAD {"reload", SETTING_NAMES, \
                       .help = "Let this collection lose a checkpoint that the file's changes make wrong."}
/* clang-format on */

/* The collections that the option --reload names. */
json_t *select_reloads(const Invocation *invocation, const json_t *config, GError **error);

/* Stores the loaded file, and returns {changes}. `reload` is an array of collections' names. */
json_t *apply_file(Invocation *invocation, json_t *reload, GError **error);

/* The collections of a parsed file that the array `patterns` selects. */
json_t *select_in_file(const json_t *config, const json_t *patterns, GError **error);

/* Carries out an order that needs neither a coordinator nor a database. */
json_t *run_task_here(const Invocation *invocation, const json_t *order, GError **error);

/* Starts a run as the options say, and returns {run}. */
json_t *start_run(Invocation *invocation, json_t *collection, GError **error);
/* Does so for each, and with `waits` follows them to their end. */
bool start_runs(Invocation *invocation, const json_t *collections, bool waits, GError **error);
