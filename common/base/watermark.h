/* Compares watermark values, and works out how far before a checkpoint an incremental read begins.
 *
 * A watermark is the column or field by which a read tells new rows from old ones. Its values are kept as the source's
 * own text, so that no digit is lost, and are compared by what they mean:
 *
 *     Kind      Compared as            Example
 *     number    an exact decimal       "9" < "100", and "007" = "7.00"
 *     time      an instant             "2024-01-01 10:00:00+02" = "2024-01-01T08:00:00Z"
 *     text      its bytes              "v10" < "v9" */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Two values of different kinds sort in the order of this enum. */
typedef enum { WATERMARK_NUMBER, WATERMARK_TIME, WATERMARK_TEXT } WatermarkKind;

/* Tells a value's kind by its shape alone, which is quick enough to do for every row. A time is whatever begins as an
 * ISO 8601 date does. A number is digits, with an optional minus sign and an optional fraction. */
WatermarkKind watermark_kind(const char *value);

/* Compares two values by what they mean. Returns a negative number, zero or a positive number, as strcmp() does. */
int watermark_compare(const char *a, const char *b);

/* Parses an ISO 8601 date or time, to the microsecond. A value with no zone is taken to be in `zone`. Returns NULL if
 * the value is neither a date nor a time. The caller releases the result. */
GDateTime *watermark_parse_time_in(const char *value, GTimeZone *zone);

/* Parses as watermark_parse_time_in() does, and takes a value with no zone to be in UTC. */
GDateTime *watermark_parse_time(const char *value);

/* Guesses whether a number is a Unix time, somewhere between the 1990s and the year 9999. If so, returns how many of
 * its units make a second: 1, a thousand, a million or a billion. Otherwise returns 0. */
int64_t watermark_guess_epoch_scale(const char *value);

/* How far before the checkpoint a read begins. A transaction may commit after rows with later watermarks have been
 * read. Where the source does not show its open transactions, such rows can only be found by reading a little again. */
typedef struct {
    int64_t duration_ms; /* for a watermark that is a time */
    int64_t count;       /* for a watermark that is a plain number */
} Lookback;

/* Fills `lookback` from the value of the setting window.lookback, which is a duration, a count or NULL. Whichever of
 * the two it does not give has its default: 10 minutes, or 1,000. Fails with an ERROR_CONFIG about the setting. */
bool lookback_parse(const char *setting, Lookback *lookback, GError **error);

/* Returns the watermark at which a read begins when the checkpoint is at `position`, written in the same way as
 * `position`. Only integers and times can be moved back, so any other value is returned as it is. The caller frees the
 * result. */
char *lookback_apply(Lookback lookback, const char *position);

/* Returns how much to subtract from a watermark that is a number. `scale` is from watermark_guess_epoch_scale(). For a
 * plain number the result is the count. For a Unix time it is the duration in the number's units, if that is more. */
int64_t lookback_count(Lookback lookback, int64_t scale);

/* Whether `text` begins as `shape` does, in which 9 stands for any digit: "2024-01-31T08" has the shape "9999-99-99".
 * It is inline because it may be asked of every value of every row. */
static inline bool text_has_shape(const char *text, const char *shape)
{
    for (size_t i = 0; shape[i]; i++) {
        if (shape[i] == '9') {
            if (!g_ascii_isdigit(text[i]))
                return false;
        } else if (text[i] != shape[i]) {
            return false;
        }
    }
    return true;
}
