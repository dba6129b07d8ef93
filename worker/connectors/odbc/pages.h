/* Reads the rows of a scan in pages, one statement for each, so that the driver never holds more than a page in memory.
 * paging.h has chosen the method. */
#pragma once

#include "worker/connectors/odbc/scan.h"

/* Gives every row that meets the scan's filter to its `take_row`, once. Fails if the database or `take_row` does. */
bool pages_scan(const OdbcScan *scan, GError **error);
