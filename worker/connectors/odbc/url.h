/* An ODBC connection string, as "Driver=SQLite3;Database=/data/a.db", and what a worker allows in one.
 *
 * A connection string may name a driver by the path of its library, and some drivers load plug-ins or open files that
 * it names. Whoever can apply settings through RPC could thus run any code on a cluster's worker. */
#pragma once

#include "common/base/json.h"

/* Returns a new object {KEY: value} of the attributes in `url`, with the keys in capitals. If a key comes again, the
 * later value is put under the key "REPEATED". */
json_t *odbc_url_parse(const char *url);

/* On a cluster's worker, fails with a config error if `url` names a driver that is not installed, has an attribute that
 * loads or writes a file, or names a database file outside the worker's folders. A worker that a command has started
 * for its own user allows anything. */
bool odbc_url_check_allowed(const char *url, GError **error);
