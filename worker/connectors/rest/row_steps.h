/* Decides which requests a row needs on its way to a REST API.
 *
 * Most rows need one request: `create` if the row is new and there is such a request, and otherwise `request` or
 * `remove`. The rest is about the ways in which the API may differ from what we know of it:
 *
 *   It has a new row already     because the answer to our create was lost, or because someone else made it. A lookup,
 *                                or an address that we choose, finds the row, and it is updated. With neither, a row
 *                                in doubt is created again only if that is idempotent, and is otherwise refused.
 *   It has another version       because the answer to our update was lost, or because someone else edited the row.
 *                                The row is read. If it has our values, it is taken, and if it has our earlier ones, it
 *                                is updated. Otherwise `on_conflict` decides.
 *   It has lost a known row      `on_gone` decides whether that is created again.
 *   It may have removed a row    that has since come back. The row is updated by its former id, or else created.
 *
 * A row whose worker is killed twice, with a lookup and versions, goes like this:
 *
 *   attempt 1   GET ?ref=7  []         POST  (killed)
 *   attempt 2   GET ?ref=7  [{id: 42, rev: 1}], which has our values, so the row is taken with that id and version
 *   after an edit
 *   attempt 1   PUT /42?rev=1  (killed)
 *   attempt 2   PUT /42?rev=1  409     GET /42  {rev: 2}, which has our values, so the row is taken with version 2 */
#pragma once

#include "worker/connectors/rest/row_writer.h"

/* Frees what a TargetRow owns. */
void target_row_clear(void *data);

/* Sets the `step` of a row that has only its `outgoing`. It is STEP_DONE if the row is taken or refused already. May
 * look the row up, and fails as row_lookup() does. */
bool row_steps_choose_first(RowWriter *writer, TargetRow *row, GError **error);

/* Prepares a row for `request`, which its step calls for. Refuses the row, and returns false, if it cannot be sent. */
bool row_steps_start_request(const TargetRequest *request, TargetRow *row);

/* Hands on the id and the version in the answer to a row's last request, if that wrote it. They are then stored even if
 * a later request fails. */
void row_steps_keep_answered_id(TargetRow *row);

/* Sets a row's next `step` from the outcome of its last request. Fails as row_lookup() does, or if an answer lacks the
 * id or the version that the settings expect. */
bool row_steps_choose_next(RowWriter *writer, TargetRow *row, GError **error);
