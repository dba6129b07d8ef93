/* The settings that say how fast a connection may be asked, and how slowly it may answer. */
#pragma once

#include "common/base/clock.h"
#include "common/config/setting.h"

/* clang-format off */
#define PACE_SETTINGS \
    {"rate", SETTING_TEXT, \
     .help = "The most requests that the whole cluster makes, as `20/s`, `100/10s` or `5000/h`."}, \
    {"burst", SETTING_INTEGER, .default_value = "1", .min = 1, .max = 1000000, \
     .help = "How many of those may be saved up, and made at once."}
#define SILENCE_SETTING {"silence", SETTING_DURATION, .default_value = "15m", .min = 100, .max = DAY_MS, \
                         .help = "How long the program may write nothing before it is taken to hang."}
/* clang-format on */

/* The microseconds from one request to the next; 0 for no rate, and -1 for one that is malformed. */
int64_t pace_interval_us(const json_t *connection);

bool pace_check(const json_t *connection, GError **error);
