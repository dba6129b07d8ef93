#include "worker/format/datum/logical_type.h"

#include "worker/format/datum/scalar_text.h"
#include "worker/format/json/json_escape.h"
#include "worker/format/json/jsonb_check.h"
#include "worker/format/text_value.h"
#include "worker/format/utf8.h"

#include <sodium.h>

#define CONNECT "org.apache.kafka.connect.data."
#define DEBEZIUM "io.debezium."

enum { MILLIS = 3, MICROS = 6, NANOS = 9 };

static const LogicalType LOGICAL_TYPES[] = {
    {"date", WRITTEN_INTEGER, KIND_DATE},
    {"time-millis", WRITTEN_INTEGER, KIND_CLOCK, MILLIS},
    {"time-micros", WRITTEN_INTEGER, KIND_CLOCK, MICROS},
    {"timestamp-millis", WRITTEN_INTEGER, KIND_INSTANT, MILLIS},
    {"timestamp-micros", WRITTEN_INTEGER, KIND_INSTANT, MICROS},
    {"timestamp-nanos", WRITTEN_INTEGER, KIND_INSTANT, NANOS},
    {"local-timestamp-millis", WRITTEN_INTEGER, KIND_TIME, MILLIS},
    {"local-timestamp-micros", WRITTEN_INTEGER, KIND_TIME, MICROS},
    {"local-timestamp-nanos", WRITTEN_INTEGER, KIND_TIME, NANOS},
    {"decimal", WRITTEN_BYTES, KIND_DECIMAL},
    {"duration", WRITTEN_BYTES, KIND_INTERVAL},
    {"uuid", WRITTEN_BYTES, KIND_UUID},
    {"uuid", WRITTEN_STRING, KIND_UUID},

    {CONNECT "Date", WRITTEN_INTEGER, KIND_DATE},
    {CONNECT "Time", WRITTEN_INTEGER, KIND_CLOCK, MILLIS},
    {CONNECT "Timestamp", WRITTEN_INTEGER, KIND_INSTANT, MILLIS, .has_infinities = true},
    {CONNECT "Decimal", WRITTEN_BYTES, KIND_DECIMAL},

    {DEBEZIUM "time.Date", WRITTEN_INTEGER, KIND_DATE, .has_infinities = true},
    {DEBEZIUM "time.Time", WRITTEN_INTEGER, KIND_CLOCK, MILLIS},
    {DEBEZIUM "time.MicroTime", WRITTEN_INTEGER, KIND_CLOCK, MICROS},
    {DEBEZIUM "time.NanoTime", WRITTEN_INTEGER, KIND_CLOCK, NANOS},
    {DEBEZIUM "time.Timestamp", WRITTEN_INTEGER, KIND_TIME, MILLIS, .has_infinities = true},
    {DEBEZIUM "time.MicroTimestamp", WRITTEN_INTEGER, KIND_TIME, MICROS, .has_infinities = true},
    {DEBEZIUM "time.NanoTimestamp", WRITTEN_INTEGER, KIND_TIME, NANOS, .has_infinities = true},
    {DEBEZIUM "time.MicroDuration", WRITTEN_INTEGER, KIND_INTERVAL, MICROS},
    {DEBEZIUM "time.NanoDuration", WRITTEN_INTEGER, KIND_INTERVAL, NANOS},
    {DEBEZIUM "time.ZonedTimestamp", WRITTEN_STRING, KIND_INSTANT},
    {DEBEZIUM "time.ZonedTime", WRITTEN_STRING, KIND_ZONED_CLOCK},
    {DEBEZIUM "time.Interval", WRITTEN_STRING, KIND_INTERVAL},
    {DEBEZIUM "data.Uuid", WRITTEN_STRING, KIND_UUID},
    {DEBEZIUM "data.Json", WRITTEN_STRING, KIND_DOCUMENT},
    {DEBEZIUM "data.VariableScaleDecimal", WRITTEN_RECORD, KIND_DECIMAL},
};

/* What Debezium writes for PostgreSQL's infinity and -infinity. The pairs for dates and for any unit are outside the
 * range of finite values, and that for milliseconds lies in the year 294247. */
enum { ANY_DIGITS = -1 };
static const struct {
    bool is_date;
    int digits; /* as in LogicalType */
    int64_t positive;
    int64_t negative;
} INFINITIES[] = {
    {false, ANY_DIGITS, 9223372036825200000, -9223372036832400000},
    {false, MILLIS, 9223372036825200, -9223372036832400},
    {true, ANY_DIGITS, -2147472692, -2147472691}, /* in a change, where the number of days has overflowed */
    {true, ANY_DIGITS, -622191234, -625821272},   /* in a snapshot */
};

const LogicalType *logical_type_find(const char *name, WrittenAs written_as)
{
    for (size_t i = 0; i < G_N_ELEMENTS(LOGICAL_TYPES); i++) {
        const LogicalType *type = &LOGICAL_TYPES[i];
        if (type->written_as == written_as && g_strcmp0(type->name, name) == 0)
            return type;
    }
    return NULL;
}

JsonKind logical_type_kind(const LogicalType *type)
{
    /* PostgreSQL would round nanoseconds, so they are kept as text. */
    if (type->digits == NANOS)
        return KIND_STRING | KIND_SPELLED;
    return type->kind | KIND_SPELLED;
}

/* Returns "infinity" or "-infinity" if a date or a timestamp stands for that, and otherwise NULL. */
static const char *find_infinity(const LogicalType *type, int64_t value)
{
    for (size_t i = 0; i < G_N_ELEMENTS(INFINITIES); i++) {
        bool has_unit = INFINITIES[i].digits == ANY_DIGITS || INFINITIES[i].digits == type->digits;
        if (!has_unit || INFINITIES[i].is_date != (type->kind == KIND_DATE))
            continue;

        if (value == INFINITIES[i].positive)
            return "infinity";
        if (value == INFINITIES[i].negative)
            return "-infinity";
    }
    return NULL;
}

/* Appends a date or a timestamp. Returns false if it is outside PostgreSQL's range. */
static bool append_calendar_time(GString *text, const LogicalType *type, int64_t value)
{
    const char *infinity = type->has_infinities ? find_infinity(type, value) : NULL;
    if (infinity) {
        g_string_append(text, infinity);
        return true;
    }

    if (type->kind == KIND_DATE)
        return scalar_text_append_date(text, value);
    return scalar_text_append_timestamp(text, value, type->digits, type->kind == KIND_INSTANT);
}

void logical_type_add_integer(DatumTree *tree, const LogicalType *type, int64_t value)
{
    GString *text = datum_tree_begin_scalar(tree);
    if (!type) {
        scalar_text_append_integer(text, value);
        datum_tree_end_scalar(tree, KIND_INTEGER | KIND_SPELLED);
        return;
    }

    JsonKind kind = logical_type_kind(type);
    if (type->kind != KIND_CLOCK && type->kind != KIND_INTERVAL) {
        bool fits = append_calendar_time(text, type, value);
        Datum *time = datum_tree_end_scalar(tree, kind);
        time->is_unfit = !fits;
        time->time_units = value;
        return;
    }

    /* MySQL's TIME may be negative, or longer than a day. */
    bool is_time_of_day = scalar_text_append_clock(text, value, type->digits);
    if ((kind & KIND_CLOCK) && !is_time_of_day)
        kind = KIND_INTERVAL | KIND_SPELLED;
    datum_tree_end_scalar(tree, kind)->time_units = value;
}

/* Whether `text` matches `pattern`, which is compiled into `*regex` on its first use. */
static bool matches(GRegex **regex, const char *pattern, const char *text)
{
    if (!*regex)
        *regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
    return g_regex_match(*regex, text, 0, NULL);
}

/* Whether the PostgreSQL type of `kind` holds exactly the value that `text` spells. `text` has a NUL after it. */
static bool string_fits(JsonKind kind, const char *text, size_t size)
{
    static GRegex *zoned_clock;
    static GRegex *interval;
    if (strlen(text) != size)
        return false;

    switch (kind) {
    case KIND_UUID:
        return g_uuid_string_is_valid(text);
    case KIND_DOCUMENT:
        return utf8_is_valid(text, size) && jsonb_check(text, size) && !json_escape_find_bad(text, text + size);
    case KIND_INSTANT:
        return text_value_rfc3339_kind(text) == KIND_INSTANT || strcmp(text, "infinity") == 0 ||
               strcmp(text, "-infinity") == 0;
    case KIND_ZONED_CLOCK:
        return matches(&zoned_clock,
                       "^(([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d(\\.\\d{1,6})?|24:00:00)(Z|[-+](0\\d|1[0-5]):[0-5]\\d)$",
                       text);
    default:
        return matches(&interval,
                       "^P-?\\d{1,8}Y-?\\d{1,8}M-?\\d{1,9}DT-?\\d{1,9}H-?\\d{1,9}M-?\\d{1,9}(\\.\\d{1,6})?S$", text);
    }
}

void logical_type_add_string(DatumTree *tree, const LogicalType *type, const char *text, size_t size)
{
    Datum *string = datum_tree_add(tree, KIND_STRING | KIND_SPELLED, text, size);
    if (!type)
        return;

    /* A time that PostgreSQL would round is a good value all the same, and stays text. */
    bool fits = string_fits(type->kind, datum_text(string), size);
    if (fits || type->kind == KIND_UUID || type->kind == KIND_DOCUMENT) {
        string->kind = logical_type_kind(type);
        string->is_unfit = !fits;
    }
}

/* Appends Avro's duration, which is three little-endian numbers: of months, of days and of milliseconds. Returns false
 * if an interval cannot hold it. */
static bool append_duration(GString *text, const uint8_t *bytes)
{
    uint32_t parts[3];
    memcpy(parts, bytes, sizeof parts);
    uint32_t months = GUINT32_FROM_LE(parts[0]);
    uint32_t days = GUINT32_FROM_LE(parts[1]);

    g_string_append_printf(text, "%u mons %u days ", months, days);
    scalar_text_append_clock(text, GUINT32_FROM_LE(parts[2]), MILLIS);
    return months <= INT32_MAX && days <= INT32_MAX;
}

void logical_type_add_bytes(DatumTree *tree, const LogicalType *type, int64_t scale, const uint8_t *bytes, size_t size)
{
    GString *text = datum_tree_begin_scalar(tree);
    JsonKind kind = type ? type->kind : KIND_BYTES;

    bool fits = true;
    if (kind == KIND_DECIMAL)
        fits = scalar_text_append_decimal(text, bytes, size, scale);
    else if (kind == KIND_INTERVAL)
        fits = append_duration(text, bytes);
    else if (kind == KIND_UUID)
        scalar_text_append_uuid(text, bytes);
    else
        scalar_text_append_bytes(text, bytes, size);
    datum_tree_end_scalar(tree, kind | KIND_SPELLED)->is_unfit = !fits;
}

void logical_type_finish_record(DatumTree *tree, const LogicalType *type, unsigned index)
{
    if (!type)
        return;

    /* The only such type is a decimal that has its scale with it. */
    const Datum *record = datum_tree_at(tree, index);
    const Datum *scale = datum_get(record, "scale");
    const Datum *value = datum_get(record, "value");
    if (!scale || !(scale->kind & KIND_INTEGER) || !value || !(value->kind & KIND_BYTES))
        return;

    const char *hex = datum_text(value) + strlen("\\x");
    size_t size = strlen(hex) / 2;
    g_autofree uint8_t *bytes = g_malloc(size + 1);
    sodium_hex2bin(bytes, size, hex, 2 * size, NULL, NULL, NULL);
    int64_t scale_number = g_ascii_strtoll(datum_text(scale), NULL, 10);

    datum_tree_take_back(tree, index);
    logical_type_add_bytes(tree, type, scale_number, bytes, size);
}
