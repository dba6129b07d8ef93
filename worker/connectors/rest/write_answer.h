/* Reads a 2xx answer to a write, and finds out what became of each row. A row counts as taken only on proof.
 *
 * An answer about one row is that row's report. An answer about a list has a report for each row, at `into.results` or
 * under a usual name such as "items", or else one for them all. A report may complain (write_complaint.h), and may
 * have the row's id and version. */
#pragma once

#include "worker/connectors/rest/row_writer.h"

/* Sends a request, and returns the body of its 2xx answer without the white space around it, newly allocated. Fails as
 * api_call() does, or if the body is too large to hold. */
char *write_answer_fetch(RowWriter *writer, const RestRequest *request, GError **error);

/* Sets the outcome of each row of `group` from `body`, the answer to `request` that the writer has just had. Fails,
 * and sets no outcome, if the answer does not say which rows were taken: a web page, say, or too few results. With an
 * empty group, any complaint is a failure. */
bool write_answer_apply(const RowWriter *writer, const TargetRequest *request, RowGroup group, const char *body,
                        GError **error);

/* Returns the text that the writer's last answer has at `path`, newly allocated, or NULL if it has none. A path into
 * the body is followed in the JSON text `json`. Of the header Location, only the last segment is returned. */
char *write_answer_pick(const RowWriter *writer, const Path *path, const char *json);

/* Returns the beginning of what an API has said, redacted and newly allocated. */
char *write_answer_quote(const char *text);
