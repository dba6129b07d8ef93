/* Sends rows by one of the target's requests, and notes in each row what became of it.
 *
 * A row that the API will not take does not stop the others. If the API refuses a list as a whole, the list is halved
 * until the rows at fault stand alone. With four rows, of which C is bad:
 *
 *   A B C D  422      A B  200      C D  422      C  422, so C is invalid      D  200
 *
 * A failure that is not about the rows, such as a 401, a 503 or a login page, fails the whole write. */
#pragma once

#include "worker/connectors/rest/row_writer.h"

/* Sends `group`, whose rows must have no outcome yet, and gives each one. After a failure, the rows that were answered
 * before it have theirs. The group is empty for `remove_all`. */
bool write_send(RowWriter *writer, const TargetRequest *request, RowGroup group, GError **error);

/* Whether the writer's last request, which has failed, was answered with 404 or 410. */
bool write_send_found_nothing(const RowWriter *writer);
