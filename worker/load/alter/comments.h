/* Gives a table that Tidemark made the comments that its source has, on the table and on its columns.
 *
 * The table's comment always ends in the sentence of table_record_comment(). TableRecord.comments has what the source
 * said at the last run, so a comment that differs from that is the user's, and stays. COMMENT makes no reader wait. */
#pragma once

#include "worker/load/table/table.h"

/* Follows the source's comments. It costs no statement while they are as they were. */
bool comments_follow(Table *table, const Rows *rows, GError **error);
