/* Builds the HTTP request that creates, updates, removes or looks up rows.
 *
 * A request's body is its row, or its list of rows, unless the settings give a `body` or GraphQL `variables`. In those,
 * a text that is one variable and nothing else becomes that value exactly as the row spells it. With the row
 * {"id": 7, "cost": 0.10} and the remote id 42:
 *
 *   {id: "${remote_id}", n: "${remote_id.number}", cost: "${row.cost}", note: "no. ${row.id}", input: "${row}"}
 *   {"id": "42", "n": 42, "cost": 0.10, "note": "no. 7", "input": {"id": 7, "cost": 0.10}} */
#pragma once

#include "worker/connectors/rest/row_writer.h"

/* Returns a new object of a row's variables as text, for template.h. A field that is null has none. */
json_t *write_request_variables(const TargetRow *row);

/* Fails with ERROR_DATA unless a row has a value for every variable that `request` needs. The message reads as the
 * reason why the row is refused. A version is never needed, since a row that is new to us has none. */
bool write_request_check_row(const TargetRequest *request, const TargetRow *row, GError **error);

/* Fills in `built`, which must be cleared even after a failure. Each row must have passed write_request_check_row(),
 * and `group` is empty for `remove_all`. Fails if a row's value cannot stand in the address or in a header, which only
 * a request about one row can have there. */
bool write_request_build(RestRequest *built, const RestTarget *target, const TargetRequest *request, RowGroup group,
                         const char *base_url, GError **error);
