#include "worker/format/text_value.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <time.h>

#include "common/base/watermark.h"

#define DIGITS "0123456789"
#define BIT(reading) (1U << (reading))

enum { SAFE_INTEGER_DIGITS = 18, MAX_LENGTH = 200, DATE_LENGTH = 10, TIME_LENGTH = 19, MAX_FRACTION = 6 };

enum { YEAR_S = 366 * 24 * 3600 };

static const unsigned NUMBERS = BIT(READ_POINT) | BIT(READ_COMMA), DATES = BIT(READ_DAY_FIRST) | BIT(READ_MONTH_FIRST);

static const char *skip_digits(const char *text)
{
    while (g_ascii_isdigit(*text))
        text++;
    return text;
}

/* A leading zero or a plus makes a code, and not a number. So does an exponent with no sign, as in 4E2. */
static JsonKind read_plain_number(const char *text)
{
    const char *digits = text + (*text == '-'), *rest = skip_digits(digits);
    if (rest == digits || (*digits == '0' && rest > digits + 1))
        return KIND_STRING;
    if (!*rest)
        return rest - digits <= SAFE_INTEGER_DIGITS ||
                       g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, NULL, NULL)
                   ? KIND_INTEGER
                   : KIND_DECIMAL;
    if (*rest == '.' && g_ascii_isdigit(rest[1]))
        rest = skip_digits(rest + 1);
    if ((*rest == 'e' || *rest == 'E') && (rest[1] == '+' || rest[1] == '-') && g_ascii_isdigit(rest[2]) &&
        skip_digits(rest + 2) - rest <= 5)
        rest = skip_digits(rest + 2);
    return *rest ? KIND_STRING : KIND_DECIMAL;
}

static int two_digits(const char *text)
{
    return (text[0] - '0') * 10 + text[1] - '0';
}

static JsonKind read_plain_time(const char *text)
{
    if (!text_has_shape(text, "9999-99-99") ||
        !g_date_valid_dmy((GDateDay)two_digits(text + 8), two_digits(text + 5),
                          (GDateYear)(two_digits(text) * 100 + two_digits(text + 2))))
        return KIND_STRING;
    if (!text[DATE_LENGTH])
        return KIND_DATE;
    if (!text_has_shape(text + DATE_LENGTH, " 99:99:99") || two_digits(text + 11) > 23 || two_digits(text + 14) > 59 ||
        two_digits(text + 17) > 59)
        return KIND_STRING;
    const char *rest = text + TIME_LENGTH;
    if (*rest == '.' && g_ascii_isdigit(rest[1]) && skip_digits(rest + 1) - rest <= MAX_FRACTION + 1)
        rest = skip_digits(rest + 1);
    return !*rest ? KIND_TIME : strcmp(rest, "+00") == 0 ? KIND_INSTANT : KIND_STRING;
}

static JsonKind read_plain(const char *text, size_t size)
{
    if (size > MAX_LENGTH)
        return KIND_STRING;
    if (*text == 't' || *text == 'f')
        return strcmp(text, *text == 't' ? "true" : "false") == 0 ? KIND_BOOLEAN : KIND_STRING;
    return size >= DATE_LENGTH && text[4] == '-' && g_ascii_isdigit(text[3]) && text[7] == '-'
               ? read_plain_time(text)
               : read_plain_number(text);
}

/* The length of what parts groups of thousands at `text`, or 0. */
static size_t match_group_mark(const char *text, char usual)
{
    const char *const odd[] = {" ", "'", "\u00a0", "\u202f", "\u2019"};
    for (size_t i = 0; i < G_N_ELEMENTS(odd); i++)
        if (g_str_has_prefix(text, odd[i]))
            return strlen(odd[i]);
    return *text == usual;
}

static JsonKind read_number(const char *text, char point, GString *plain)
{
    if (g_str_has_prefix(text, "\u2212") || *text == '-')
        text = g_utf8_next_char(text), g_string_append_c(plain, '-');
    const char *rest = skip_digits(text);
    bool may_group = rest > text && rest - text <= 3 && *text != '0';
    g_string_append_len(plain, text, rest - text);
    for (size_t mark; may_group && (mark = match_group_mark(rest, point == '.' ? ',' : '.')); rest += mark + 3) {
        if (skip_digits(rest + mark) != rest + mark + 3)
            return KIND_STRING;
        g_string_append_len(plain, rest + mark, 3);
    }
    if (*rest == point)
        g_string_append(g_string_append_c(plain, '.'), rest + 1);
    else if (*rest != '.')
        g_string_append(plain, rest);
    else
        return KIND_STRING;
    return read_plain_number(plain->str);
}

static const struct {
    const char *pattern;
    Reading order; /* READ_PLAIN for either */
} DATE_PATTERNS[] = {
    {"%Y-%m-%d"},
    {"%Y/%m/%d"},
    {"%Y.%m.%d"},
    {"%d %b %Y"},
    {"%d-%b-%Y"},
    {"%b %d, %Y"},
    {"%b %d %Y"},
    {"%d-%b-%y"},
    {"%a, %d %b %Y"},
    {"%d/%m/%Y", READ_DAY_FIRST},
    {"%d-%m-%Y", READ_DAY_FIRST},
    {"%d.%m.%Y", READ_DAY_FIRST},
    {"%d/%m/%y", READ_DAY_FIRST},
    {"%m/%d/%Y", READ_MONTH_FIRST},
    {"%m-%d-%Y", READ_MONTH_FIRST},
    {"%m/%d/%y", READ_MONTH_FIRST},
};
static const char *const TIME_PATTERNS[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"};

/* What follows the date, or NULL. Two digits that would give a year well in the future may as well mean the past. */
static const char *read_day(const char *text, Reading order, struct tm *parts)
{
    for (size_t i = 0; i < G_N_ELEMENTS(DATE_PATTERNS); i++) {
        *parts = (struct tm){0};
        const char *rest = !DATE_PATTERNS[i].order || DATE_PATTERNS[i].order == order
                               ? strptime(text, DATE_PATTERNS[i].pattern, parts)
                               : NULL;
        int year = parts->tm_year + 1900;
        bool has_century =
            !rest || strchr(DATE_PATTERNS[i].pattern, 'Y') || timegm((struct tm[]){*parts}) < time(NULL) + YEAR_S;
        if (rest && has_century && strchr(" T", *rest) && year >= 1000 &&
            g_date_valid_dmy((GDateDay)parts->tm_mday, parts->tm_mon + 1, (GDateYear)year))
            return rest;
    }
    return NULL;
}

static JsonKind read_date(const char *text, Reading order, GString *plain)
{
    struct tm parts;
    const char *rest = read_day(text, order, &parts), *after = NULL;
    if (!rest)
        return KIND_STRING;
    g_string_printf(plain, "%04d-%02d-%02d", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
    if (!*rest)
        return KIND_DATE;
    for (size_t i = 0; !after && i < G_N_ELEMENTS(TIME_PATTERNS); i++)
        parts.tm_sec = 0, after = strptime(rest + 1, TIME_PATTERNS[i], &parts);
    const char *zone = after && *after == '.' ? skip_digits(after + 1) : after;
    if (!after || zone - after > MAX_FRACTION + 1 || zone == after + 1 || parts.tm_sec > 59)
        return KIND_STRING;
    g_string_append_printf(plain, " %02d:%02d:%02d%.*s", parts.tm_hour, parts.tm_min, parts.tm_sec, (int)(zone - after),
                           after);
    if (!*zone)
        return KIND_TIME;
    zone += *zone == ' ';
    const char *end = strcmp(zone, "UTC") == 0 || strcmp(zone, "GMT") == 0 ? "" : strptime(zone, "%z", &parts);
    g_string_append(plain, zone);
    return end && !*end && ABS(parts.tm_gmtoff) < 16L * 3600 ? KIND_INSTANT : KIND_STRING;
}

/* Leaves its plain spelling in `plain`, unless it is a string. */
static JsonKind read_as(Reading reading, const char *text, GString *plain)
{
    g_autofree char *trimmed = strnlen(text, MAX_LENGTH + 1) > MAX_LENGTH ? NULL : g_strstrip(g_strdup(text));
    g_string_truncate(plain, 0);
    if (!trimmed || !*trimmed)
        return trimmed ? KIND_NULL : KIND_STRING;
    if (reading == READ_BOOLEAN)
        return read_plain(g_string_ascii_down(g_string_assign(plain, trimmed))->str, 0) == KIND_BOOLEAN ? KIND_BOOLEAN
                                                                                                        : KIND_STRING;
    if (BIT(reading) & NUMBERS)
        return read_number(trimmed, reading == READ_POINT ? '.' : ',', plain);
    return read_date(trimmed, reading, plain);
}

JsonKind spelling_read(Reading reading, const char **text, size_t *size, GString *scratch)
{
    JsonKind kind = reading == READ_PLAIN  ? read_plain(*text, *size)
                    : reading == READ_TEXT ? KIND_STRING
                                           : read_as(reading, *text, scratch);
    if (reading != READ_PLAIN && kind != KIND_STRING) {
        *text = scratch->str;
        *size = scratch->len;
    }
    return kind ? kind | KIND_SPELLED : KIND_NULL;
}

/* Tries both of a pair of readings, and returns those that the value allows. */
static unsigned try_pair(Survey *survey, Reading first, const char *text, int64_t line, GString *scratch)
{
    JsonKind kind = read_as(first, text, scratch);
    g_autofree char *one = kind != KIND_STRING ? g_strdup(scratch->str) : NULL;
    bool has_fraction = one && strchr(one, '.');
    bool other = read_as(first + 1, text, scratch) != KIND_STRING;
    unsigned allowed = (one ? BIT(first) : 0) | (other ? BIT(first + 1) : 0);
    has_fraction |= other && strchr(scratch->str, '.');
    bool is_doubt = one && other && strcmp(one, scratch->str) != 0;
    bool is_proof = !one != !other && (first == READ_DAY_FIRST || has_fraction);
    if (is_doubt ? !survey->has_doubt : is_proof && !survey->example) {
        g_free(survey->example);
        survey->example = g_strdup(text);
        survey->example_line = line;
    }
    survey->has_doubt |= is_doubt;
    survey->proven |= is_proof ? allowed : 0;
    return allowed;
}

void survey_add(Survey *survey, const char *text, int64_t line, GString *scratch)
{
    const unsigned all = BIT(READ_BOOLEAN) | NUMBERS | DATES;
    if (!text[strspn(text, " \t")] || survey->declared == DECLARED_TEXT || survey->refuted == all)
        return;
    survey->has_values = true;
    survey->is_unplain |= read_plain(text, strlen(text)) == KIND_STRING;
    unsigned allowed = !(survey->refuted & BIT(READ_BOOLEAN)) && read_as(READ_BOOLEAN, text, scratch) == KIND_BOOLEAN
                           ? BIT(READ_BOOLEAN)
                           : 0;
    if (~survey->refuted & NUMBERS && survey->declared != DECLARED_DATE)
        allowed |= try_pair(survey, READ_POINT, text, line, scratch);
    if (~survey->refuted & DATES && survey->declared != DECLARED_NUMBER && !allowed)
        allowed |= try_pair(survey, READ_DAY_FIRST, text, line, scratch);
    if (allowed & NUMBERS) {
        g_autofree char *trimmed = g_strstrip(g_strdup(text));
        survey->has_other_than_addresses |= inet_pton(AF_INET, trimmed, &(struct in_addr){0}) != 1;
        survey->has_comma |= strchr(text, ',') != NULL;
        survey->has_odd_groups |=
            trimmed[strspn(trimmed, DIGITS "-+,.eE")] || (allowed == BIT(READ_COMMA) && !strchr(text, ','));
    }
    if (allowed || !survey->declared) /* in a declared column, it is that value which is wrong */
        survey->refuted |= all & ~allowed;
}

/* The one of `pair` that `bits` has alone, or READ_PLAIN. */
static Reading only_one(unsigned bits, unsigned pair)
{
    return bits & pair && (bits & pair) != pair ? (Reading)g_bit_nth_lsf(bits & pair, -1) : READ_PLAIN;
}

/* Between commas, "8,10" is as likely a list as a number. Alone it is taken for a number, but it settles nothing for
 * another column, and beside a decimal point one of the two is not what it seems. */
static Reading choose_between_commas(const Survey *survey, Reading own, unsigned proven)
{
    if (own)
        return survey->proven & BIT(READ_COMMA) && proven & BIT(READ_POINT) && !survey->declared ? READ_PLAIN : own;
    bool has_only_points = !(proven & BIT(READ_COMMA)) && (proven & BIT(READ_POINT) || !survey->has_comma);
    return !survey->has_doubt || has_only_points ? READ_POINT : READ_PLAIN;
}

static bool conclude_number(const Survey *survey, const Conventions *conventions, Reading *reading, GError **error)
{
    Reading own = only_one(~survey->refuted, NUMBERS), usual = conventions->numbers;
    if (!usual && conventions->points_are_usual) {
        *reading = choose_between_commas(survey, own, conventions->proven);
    } else {
        usual = usual ?: only_one(conventions->proven, NUMBERS);
        *reading = own ?: usual ?: survey->has_doubt ? READ_PLAIN : READ_POINT;
    }
    /* A telephone number or an address may look grouped, and a list like a decimal. */
    bool has_stray_groups = survey->has_odd_groups && !survey->proven && !conventions->numbers && usual != READ_COMMA;
    bool contradicts_setting = own && conventions->numbers && own != conventions->numbers;
    if (!survey->declared && (has_stray_groups || contradicts_setting || !survey->has_other_than_addresses))
        *reading = READ_TEXT;
    return *reading || fail_setting(error, "decimal", "is needed, to say whether \".\" or \",\" begins a fraction");
}

bool survey_conclude(const Survey *survey, const Conventions *conventions, Reading *reading, GError **error)
{
    if (survey->declared == DECLARED_TEXT || (!survey->has_values && !survey->declared)) {
        *reading = survey->declared ? READ_TEXT : READ_PLAIN;
        return true;
    }
    if (~survey->refuted & NUMBERS && survey->declared != DECLARED_DATE)
        return conclude_number(survey, conventions, reading, error);
    if (~survey->refuted & DATES && survey->declared != DECLARED_NUMBER) {
        Reading shown = survey->has_doubt ? only_one(conventions->proven, DATES) : READ_DAY_FIRST;
        *reading = only_one(~survey->refuted, DATES) ?: conventions->dates ?: shown;
        return *reading || fail_setting(error, "dates", "is needed, as day_first or month_first");
    }
    *reading = survey->refuted & BIT(READ_BOOLEAN) ? READ_TEXT : READ_BOOLEAN;
    return true;
}
