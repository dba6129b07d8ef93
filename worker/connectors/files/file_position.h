/* What the files connector remembers about each file from run to run.
 *
 * Each file is an item with a position of its own, which the target stores in the transaction that lands the file's
 * rows. ConnectorContext.read_positions gives them back as {file name: position}. A position has these members:
 *
 *   identity  of the version of the file whose rows have landed
 *   arrived   BatchFile.arrived_ms
 *   part      BatchFile.number, by which the publish knows which rows came from the file
 *   ledger    the name under which the target records those rows, if that is not the file's name */
#pragma once

#include "worker/connectors/files/batch_spec.h"
#include "worker/connectors/files/settings.h"
#include "worker/interface/connector.h"

/* Whether the rows of this very version of the file have landed. `positions` may be NULL, for none. */
bool file_position_is_current(const json_t *positions, const FileInfo *file);

/* Returns the Unix time at which a file of this name was first read, or 0 if none was. `positions` may be NULL. */
int64_t file_position_arrived_ms(const json_t *positions, const char *name);

/* Gives a file the position that it is to have once the planned run has landed. */
void file_position_record(Plan *plan, const BatchFile *file, FileDisposal disposal);

/* Has a file's position removed once the planned run has landed. */
void file_position_forget(Plan *plan, const char *name);
