#include "worker/format/datum/scalar_text.h"

#include <float.h>
#include <math.h>
#include <openssl/bn.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    DAY_S = 24 * 3600,

    /* PostgreSQL's range, in days since 1970. It begins in 4714 BC, and ends in 5874897 or, for a timestamp, 294276. */
    FIRST_DAY = -2440588,
    LAST_DATE_DAY = 2145042905,
    LAST_TIMESTAMP_DAY = 106762939,

    /* The time to spell a decimal grows with the square of its length. These bytes are about 14,000 digits. */
    MAX_DECIMAL_BYTES = 6000,
    MAX_DECIMAL_SCALE = 16383,
};

/* Appends a number with zeros in front of it, so that it has at least `width` digits. `width` is at most 20. */
static void append_padded(GString *text, uint64_t number, int width)
{
    char digits[sizeof "18446744073709551615"];
    char *end = digits + sizeof digits;
    char *first = end;
    while (number || end - first < width) {
        *--first = (char)('0' + number % 10);
        number /= 10;
    }
    g_string_append_len(text, first, end - first);
}

/* Appends a minus sign if the value is negative, and returns its magnitude. */
static uint64_t append_sign(GString *text, int64_t value)
{
    if (value >= 0)
        return (uint64_t)value;

    g_string_append_c(text, '-');
    return -(uint64_t)value;
}

void scalar_text_append_integer(GString *text, int64_t value)
{
    append_padded(text, append_sign(text, value), 1);
}

void scalar_text_append_float(GString *text, double value, bool is_single)
{
    if (isnan(value)) {
        g_string_append(text, "NaN");
        return;
    }
    if (isinf(value)) {
        g_string_append(text, value > 0 ? "Infinity" : "-Infinity");
        return;
    }

    char spelling[G_ASCII_DTOSTR_BUF_SIZE];
    for (int digits = is_single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        g_snprintf(spelling, sizeof spelling, "%.*g", digits, value);
        double read_back = is_single ? strtof(spelling, NULL) : strtod(spelling, NULL);
        if (read_back == value)
            break;
    }
    g_string_append(text, spelling);
}

/* Appends the sign of an integer in two's complement, and then its digits. Returns where those begin. */
static size_t append_unscaled(GString *text, const uint8_t *bytes, size_t size)
{
    bool is_negative = size > 0 && (bytes[0] & 0x80);
    size_t start = text->len + is_negative;

    if (size <= sizeof(int64_t)) {
        uint64_t bits = is_negative ? UINT64_MAX : 0;
        for (size_t i = 0; i < size; i++)
            bits = bits << 8 | bytes[i];
        scalar_text_append_integer(text, (int64_t)bits);
        return start;
    }

    /* Taken as unsigned, a negative number is too high by 2 to the power of its bits. */
    BIGNUM *number = BN_bin2bn(bytes, (int)size, NULL);
    if (is_negative) {
        BIGNUM *excess = BN_new();
        BN_set_bit(excess, (int)size * 8);
        BN_sub(number, number, excess);
        BN_free(excess);
    }

    char *digits = BN_bn2dec(number);
    g_string_append(text, digits);
    OPENSSL_free(digits);
    BN_free(number);
    return start;
}

static void insert_zeros(GString *text, size_t position, size_t count)
{
    g_autofree char *zeros = g_strnfill(count, '0');
    g_string_insert(text, (gssize)position, zeros);
}

bool scalar_text_append_decimal(GString *text, const uint8_t *bytes, size_t size, int64_t scale)
{
    if (size > MAX_DECIMAL_BYTES || scale > MAX_DECIMAL_SCALE || scale < -MAX_DECIMAL_SCALE) {
        scalar_text_append_bytes(text, bytes, size);
        return false;
    }

    /* The stored 5 is 500 with a scale of -2, and 0.05 with one of 2. */
    size_t start = append_unscaled(text, bytes, size);
    if (scale < 0 && text->str[start] != '0')
        insert_zeros(text, text->len, (size_t)-scale);
    if (scale <= 0)
        return true;

    size_t digit_count = text->len - start;
    if (digit_count <= (size_t)scale)
        insert_zeros(text, start, (size_t)scale + 1 - digit_count);
    g_string_insert_c(text, (gssize)text->len - scale, '.');
    return true;
}

static void append_hex(GString *text, const uint8_t *bytes, size_t size)
{
    static const char HEX_DIGITS[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        g_string_append_c(text, HEX_DIGITS[bytes[i] >> 4]);
        g_string_append_c(text, HEX_DIGITS[bytes[i] & 0xF]);
    }
}

void scalar_text_append_bytes(GString *text, const uint8_t *bytes, size_t size)
{
    g_string_append(text, "\\x");
    append_hex(text, bytes, size);
}

void scalar_text_append_uuid(GString *text, const uint8_t *bytes)
{
    static const size_t GROUP_BYTES[] = {4, 2, 2, 2, 6};
    for (size_t i = 0; i < G_N_ELEMENTS(GROUP_BYTES); i++) {
        if (i > 0)
            g_string_append_c(text, '-');
        append_hex(text, bytes, GROUP_BYTES[i]);
        bytes += GROUP_BYTES[i];
    }
}

static int64_t count_units_per_second(int digits)
{
    int64_t units = 1;
    for (int i = 0; i < digits; i++)
        units *= 10;
    return units;
}

bool scalar_text_append_clock(GString *text, int64_t units, int digits)
{
    uint64_t units_per_second = (uint64_t)count_units_per_second(digits);
    uint64_t magnitude = append_sign(text, units);
    uint64_t seconds = magnitude / units_per_second;
    append_padded(text, seconds / 3600, 2);
    g_string_append_c(text, ':');
    append_padded(text, seconds / 60 % 60, 2);
    g_string_append_c(text, ':');
    append_padded(text, seconds % 60, 2);

    uint64_t fraction = magnitude % units_per_second;
    if (fraction) {
        g_string_append_c(text, '.');
        append_padded(text, fraction, digits);
    }
    return units >= 0 && magnitude <= DAY_S * units_per_second;
}

/* Appends a day, and returns whether it is before the year 1. GDateTime would not do, since it ends at 1 and 9999. */
static bool append_day(GString *text, int64_t days)
{
    time_t seconds = days * DAY_S;
    struct tm parts;
    gmtime_r(&seconds, &parts);

    /* The year before 1 is 1 BC. */
    int64_t year = (int64_t)parts.tm_year + 1900;
    bool is_before_christ = year < 1;
    append_padded(text, (uint64_t)(is_before_christ ? 1 - year : year), 4);
    g_string_append_c(text, '-');
    append_padded(text, (uint64_t)parts.tm_mon + 1, 2);
    g_string_append_c(text, '-');
    append_padded(text, (uint64_t)parts.tm_mday, 2);
    return is_before_christ;
}

bool scalar_text_append_date(GString *text, int64_t days)
{
    if (days < FIRST_DAY || days > LAST_DATE_DAY) {
        scalar_text_append_integer(text, days);
        return false;
    }

    if (append_day(text, days))
        g_string_append(text, " BC");
    return true;
}

bool scalar_text_append_timestamp(GString *text, int64_t units, int digits, bool is_utc)
{
    /* Division rounds toward zero, which for a time before 1970 is the later day. */
    int64_t units_per_day = DAY_S * count_units_per_second(digits);
    int64_t days = units / units_per_day;
    int64_t time_of_day = units % units_per_day;
    if (time_of_day < 0) {
        days--;
        time_of_day += units_per_day;
    }

    bool is_before_christ = append_day(text, days);
    g_string_append_c(text, 'T');
    scalar_text_append_clock(text, time_of_day, digits);
    if (is_utc)
        g_string_append_c(text, 'Z');
    if (is_before_christ)
        g_string_append(text, " BC");
    return days >= FIRST_DAY && days <= LAST_TIMESTAMP_DAY;
}
