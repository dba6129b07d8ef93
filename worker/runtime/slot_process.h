/* A slot's process as its supervisor sees it: starting it with a channel, and making sure that it is gone.
 *
 * pool.h says when each happens, and slot.h is what the process runs. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"
#include "worker/runtime/channel.h"

typedef struct {
    pid_t pid;
    Channel *channel; /* non-blocking */
} SlotProcess;

/* Starts `tidemark slot` and fills in `process`. The slot gets none of the cluster's secrets, and is killed if this
 * process dies. Fails if the system can give no further process or socket. */
bool slot_process_start(SlotProcess *process, GError **error);

/* Tells the slot that nothing more will be sent, at which it exits once it has no task. Does not wait for that. */
void slot_process_ask_to_exit(const SlotProcess *process);

/* Frees the channel, which also asks the slot to exit, and kills the slot if it has not within `patience_ms`. Any
 * programs that it has started are killed too. Returns its wait status. */
int slot_process_stop(SlotProcess *process, int patience_ms);

/* Says how a slot with that wait status has ended, as the error of its task. Newly allocated. */
char *slot_process_describe_exit(int wait_status);
