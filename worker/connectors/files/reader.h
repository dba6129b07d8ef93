/* Reading one batch of files. Its spec is an array of {name, identity, size, part}.
 *
 * A large plain file is only cut, at the ends of records. Each piece becomes a batch, whose one file also has
 * {from, to, line, dialect}. */
#pragma once

#include "worker/connectors/files/file_store.h"
#include "worker/interface/connector.h"

/* As Connector.read. */
bool reader_read(ConnectorContext *source, Batch *batch, GError **error);
/* The names in a file's header, as a new array; none if it is no CSV, or cannot be read. */
json_t *reader_peek_names(FileStore *shelf, const json_t *settings, const json_t *file);
