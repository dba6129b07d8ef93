/* Spells binary values as PostgreSQL reads them, losing no digit. Each function appends to `text`.
 *
 * A time is a count of units, and `digits` says how many digits of a second those are: 3 for milliseconds. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

void scalar_text_append_integer(GString *text, int64_t value);

/* Appends the fewest digits that give the value back, in single or in double precision. Or NaN, or an Infinity. */
void scalar_text_append_float(GString *text, double value, bool is_single);

/* `bytes` are an integer in two's complement, with the highest byte first, and `scale` of its digits are a fraction.
 * Returns false, and appends the bytes in hex, if the number might be too long for a numeric. */
bool scalar_text_append_decimal(GString *text, const uint8_t *bytes, size_t size, int64_t scale);

/* As \x00ff. */
void scalar_text_append_bytes(GString *text, const uint8_t *bytes, size_t size);

/* Takes 16 bytes. */
void scalar_text_append_uuid(GString *text, const uint8_t *bytes);

/* As 2024-01-31 and 2024-01-31T12:00:00.5Z. Both count from 1970, and return false if PostgreSQL's range is passed. */
bool scalar_text_append_date(GString *text, int64_t days);
bool scalar_text_append_timestamp(GString *text, int64_t units, int digits, bool is_utc);

/* As 12:00:00.5, with a sign and any number of hours. Returns whether that is a time of day. */
bool scalar_text_append_clock(GString *text, int64_t units, int digits);
