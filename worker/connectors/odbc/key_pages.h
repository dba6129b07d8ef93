/* Reads a table of MySQL's in pages along a unique index, so that each page costs only its own rows.
 *
 * The usual way is to ask for the rows after the last key that was read. But a key that has been sent to the client
 * and back may no longer be the same value, as with a float, a text in another character set or an invalid date. So
 * the keys stay in the server, in session variables. A page runs from the key in @tidemark_from_0, _1 and so on, up to
 * the key in @tidemark_to_0, _1 and so on, and takes three steps:
 *
 *   1. The last page's end becomes this page's start.
 *   2. A SELECT ... INTO skips one page's rows along the index, and stores the next key as this page's end.
 *   3. The rows from the start up to but not including the end are read.
 *
 * With pages of 3 rows and the ids 2, 3, 5, 7, 11, 13 and 17:
 *
 *   page   start   end          rows
 *   1      none    7            2, 3, 5
 *   2      7       17           7, 11, 13
 *   3      17      none found   17 */
#pragma once

#include "worker/connectors/odbc/scan.h"

/* Gives every row of the scan, whose paging is PAGING_BY_KEY, to its `take_row`. It loosens the session's sql_mode. In
 * a snapshot, fails with ERROR_PERMANENT if a page does not have the rows that the index promised. */
bool key_pages_scan(const OdbcScan *scan, GError **error);
