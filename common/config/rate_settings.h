/* The settings that say how fast a connection may be asked, and how slowly it may answer.
 *
 * Several connectors have them, and each includes these rows in the table of its connection's settings. The rate is
 * kept by worker/interface/rate_limit.h. */
#pragma once

#include "common/base/clock.h"
#include "common/config/setting.h"

/* clang-format off */
/* The rows for a connector whose requests can be counted. */
#define RATE_SETTINGS \
    {"rate", SETTING_TEXT, \
     .help = "The most requests that the whole cluster makes, as `20/s`, `100/10s` or `5000/h`."}, \
    {"burst", SETTING_INTEGER, .default_value = "1", .min = 1, .max = 1000000, \
     .help = "How many of those may be saved up, and made at once."}

/* The row for a connector that runs a program, which may hang. */
#define SILENCE_SETTING {"silence", SETTING_DURATION, .default_value = "15m", .min = 100, .max = DAY_MS, \
                         .help = "How long the program may write nothing before it is taken to hang."}
/* clang-format on */

/* The microseconds from one request to the next under the `rate` in a connection's settings. That includes a margin of
 * 5%, so 20/s gives 52,501. Returns 0 if the connection has no rate, and -1 if the rate is malformed. */
int64_t rate_settings_interval_us(const json_t *connection);

/* Fails, with a config error about `rate`, if the connection has one that is malformed. */
bool rate_settings_check(const json_t *connection, GError **error);
