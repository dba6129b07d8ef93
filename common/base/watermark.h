/* Watermark values. They are kept as the source's own text, so that no digit is lost, and compared by
 * what they mean: numbers as exact decimals, ISO 8601 times as instants, anything else by its bytes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Where kinds differ, this is their order. */
typedef enum { WATERMARK_NUMBER, WATERMARK_TIME, WATERMARK_TEXT } WatermarkKind;

/* Judges by shape alone, which is quick enough for every row. */
WatermarkKind watermark_kind(const char *value);

/* Negative, zero or positive, as strcmp(). */
int watermark_compare(const char *a, const char *b);

/* A date or a time, to the microsecond; one with no zone is taken as UTC, or as in `zone`. NULL if it is neither. */
GDateTime *watermark_parse_time(const char *value);
GDateTime *watermark_parse_time_in(const char *value, GTimeZone *zone);

/* For a number that could be a Unix time, from the 1990s to the year 9999, its units in a second; else 0. */
int64_t watermark_guess_epoch_scale(const char *value);

/* How far before the checkpoint a read begins, where the source hides its transactions. */
typedef struct {
    int64_t duration_ms; /* for times */
    int64_t count;       /* for plain numbers */
} Lookback;

/* The setting is a duration or a count, or NULL. It replaces that one of the two defaults. */
bool lookback_parse(const char *setting, Lookback *lookback, GError **error);

/* Where such a read begins, spelled like `position`, or as it is if nothing can be taken from it. Newly allocated. */
char *lookback_apply(Lookback lookback, const char *position);

/* How far that is for a number, which has `scale` units in a second if it is a Unix time, and otherwise 0. */
int64_t lookback_count(Lookback lookback, int64_t scale);

/* Whether `text` begins as `shape` does, in which 9 stands for any digit. Inline, since every value may be asked. */
static inline bool text_has_shape(const char *text, const char *shape)
{
    for (; *shape; shape++, text++)
        if (*shape == '9' ? !g_ascii_isdigit(*text) : *text != *shape)
            return false;
    return true;
}
