#include "cli/commands/commands.h"

const Command *const COMMANDS[] = {
    &INIT_COMMAND,        &SYNC_COMMAND,
    &UP_COMMAND,          &APPLY_COMMAND,
    &RUN_COMMAND,         &RETRY_COMMAND,
    &CANCEL_COMMAND,      &SCHEDULE_COMMAND,
    &PAUSE_COMMAND,       &RESUME_COMMAND,
    &STATUS_COMMAND,      &RUNS_COMMAND,
    &WORKERS_COMMAND,     &REPLICATION_SLOTS_COMMAND,
    &CHECKPOINT_COMMAND,  &SQL_COMMAND,
    &CONNECT_COMMAND,     &CHECK_COMMAND,
    &PREVIEW_COMMAND,     &DEAD_LETTERS_COMMAND,
    &VERIFY_COMMAND,      &QUERY_COMMAND,
    &WRITE_COMMAND,       &REMOVE_ALL_COMMAND,
    &CONNECTOR_COMMAND,   &PLUGIN_COMMAND,
    &COORDINATOR_COMMAND, &WORKER_COMMAND,
    &MIGRATE_COMMAND,     &KEYGEN_COMMAND,
    &REKEY_COMMAND,       &SLOT_COMMAND,
    &REFERENCE_COMMAND,   NULL,
};

const Command *commands_find(const char *name)
{
    for (const Command *const *entry = COMMANDS; *entry; entry++)
        if (strcmp((*entry)->name, name) == 0)
            return *entry;
    return NULL;
}
