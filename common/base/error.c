#include "common/base/error.h"

#include "common/base/json.h"
#include "common/base/redact.h"

/* A message may quote a value, and a value may be of any size. */
enum { MAX_MESSAGE_BYTES = 4000 };

static const char *const CLASS_NAMES[] = {
    [ERROR_TRANSIENT] = "transient",
    [ERROR_BUSY] = "busy",
    [ERROR_RATE_LIMITED] = "rate_limited",
    [ERROR_EXPIRED] = "expired",
    [ERROR_AUTH] = "auth",
    [ERROR_CONFIG] = "config",
    [ERROR_DATA] = "data",
    [ERROR_PERMANENT] = "permanent",
    [ERROR_STALE_PLAN] = "stale_plan",
    [ERROR_LEASE_HELD] = "lease_held",
    [ERROR_LEASE_LOST] = "lease_lost",
    [ERROR_STOPPED] = "stopped",
};

typedef struct {
    char *setting;
    char *sqlstate;
    char *object_name;
    char *summary;
} TidemarkErrorPrivate;

static void tidemark_error_private_init(TidemarkErrorPrivate *details)
{
    *details = (TidemarkErrorPrivate){0};
}

static void tidemark_error_private_copy(const TidemarkErrorPrivate *from, TidemarkErrorPrivate *to)
{
    to->setting = g_strdup(from->setting);
    to->sqlstate = g_strdup(from->sqlstate);
    to->object_name = g_strdup(from->object_name);
    to->summary = g_strdup(from->summary);
}

static void tidemark_error_private_clear(TidemarkErrorPrivate *details)
{
    g_free(details->setting);
    g_free(details->sqlstate);
    g_free(details->object_name);
    g_free(details->summary);
}

static GQuark tidemark_error_quark(void);
G_DEFINE_EXTENDED_ERROR(TidemarkError, tidemark_error)

void error_set(GError **error, ErrorClass class, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(tidemark_error_quark(), (int)class, format, args));
    va_end(args);
}

void error_set_setting(GError **error, const char *setting, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    GError *made = g_error_new_valist(tidemark_error_quark(), ERROR_CONFIG, format, args);
    va_end(args);
    tidemark_error_get_private(made)->setting = g_strdup(setting);
    g_propagate_error(error, made);
}

void error_set_sqlstate(GError **error, const char *sqlstate)
{
    if (!error)
        return;

    TidemarkErrorPrivate *details = tidemark_error_get_private(*error);
    g_free(details->sqlstate);
    details->sqlstate = g_strdup(sqlstate);
}

void error_set_object_name(GError **error, const char *name)
{
    if (!error)
        return;

    TidemarkErrorPrivate *details = tidemark_error_get_private(*error);
    g_free(details->object_name);
    details->object_name = g_strdup(name);
}

void error_set_summary(GError **error, const char *summary)
{
    if (!error)
        return;

    TidemarkErrorPrivate *details = tidemark_error_get_private(*error);
    g_free(details->summary);
    details->summary = g_strdup(summary);
}

void error_blame_setting(GError **error, const GError *cause, const char *setting, const char *verdict)
{
    if (error_is_retryable(cause)) {
        g_propagate_error(error, g_error_copy(cause));
        return;
    }

    error_set_setting(error, setting, "%s: %s", verdict, cause->message);
    error_set_sqlstate(error, error_sqlstate(cause));
    error_set_object_name(error, error_object_name(cause));
    error_set_summary(error, error_summary(cause));
}

void error_add_context(GError **error, const char *format, ...)
{
    if (!error || error_setting(*error))
        return;
    va_list args;
    va_start(args, format);
    g_autofree char *context = g_strdup_vprintf(format, args);
    va_end(args);
    g_prefix_error(error, "%s: ", context);
}

void error_nest_setting(GError **error, const char *parent)
{
    if (!error || !error_setting(*error))
        return;
    TidemarkErrorPrivate *details = tidemark_error_get_private(*error);
    g_autofree char *child = details->setting;
    details->setting = g_strconcat(parent, *child ? "." : "", child, NULL);
}

void error_move_setting(GError **error, const char *old, const char *new)
{
    const char *setting = error ? error_setting(*error) : NULL;
    const char *rest = setting && g_str_has_prefix(setting, old) ? setting + strlen(old) : "none";
    if (*rest && (*rest != '.' || g_ascii_isdigit(rest[1])))
        return;
    TidemarkErrorPrivate *details = tidemark_error_get_private(*error);
    char *moved = g_strconcat(new, rest, NULL);
    g_free(details->setting);
    details->setting = moved;
}

void error_nest_entry(GError **error, size_t index)
{
    g_autofree char *number = g_strdup_printf("%zu", index + 1);
    error_nest_setting(error, number);
}

bool error_is(const GError *error, ErrorClass class)
{
    return g_error_matches(error, tidemark_error_quark(), (int)class);
}

bool error_is_retryable(const GError *error)
{
    return error_is(error, ERROR_TRANSIENT) || error_is(error, ERROR_BUSY);
}

const char *error_setting(const GError *error)
{
    return error && error->domain == tidemark_error_quark() ? tidemark_error_get_private(error)->setting : NULL;
}

const char *error_sqlstate(const GError *error)
{
    if (!error || error->domain != tidemark_error_quark())
        return NULL;
    return tidemark_error_get_private(error)->sqlstate;
}

bool error_has_sqlstate(const GError *error, const char *code)
{
    const char *sqlstate = error_sqlstate(error);
    return sqlstate && g_str_has_prefix(sqlstate, code);
}

const char *error_object_name(const GError *error)
{
    if (!error || error->domain != tidemark_error_quark())
        return NULL;
    return tidemark_error_get_private(error)->object_name;
}

const char *error_summary(const GError *error)
{
    if (!error || error->domain != tidemark_error_quark())
        return NULL;

    const char *summary = tidemark_error_get_private(error)->summary;
    if (!summary && error_is(error, ERROR_DATA))
        return "the data cannot be stored as it is";
    return summary;
}

/* Redacts `text`, cuts it to length, and makes it valid UTF-8. */
static char *prepare_to_leave(const char *text)
{
    if (!text)
        return NULL;

    g_autofree char *redacted = redact(text);
    return g_utf8_make_valid(redacted, (gssize)strnlen(redacted, MAX_MESSAGE_BYTES));
}

json_t *error_to_json(const GError *error)
{
    int class = error->domain == tidemark_error_quark() ? error->code : ERROR_PERMANENT;
    g_autofree char *message = prepare_to_leave(error->message);
    g_autofree char *summary = prepare_to_leave(error_summary(error));
    return json_pack("{ss ss ss* ss* ss*}", "class", CLASS_NAMES[class], "message", message, "setting",
                     error_setting(error), "sqlstate", error_sqlstate(error), "summary", summary);
}

GError *error_from_json(const json_t *json)
{
    int class = ERROR_PERMANENT;
    for (int i = 0; i < (int)G_N_ELEMENTS(CLASS_NAMES); i++)
        if (json_text_is(json, "class", CLASS_NAMES[i]))
            class = i;

    GError *error = g_error_new_literal(tidemark_error_quark(), class, json_text(json, "message") ?: "unknown error");
    TidemarkErrorPrivate *details = tidemark_error_get_private(error);
    details->setting = g_strdup(json_text(json, "setting"));
    details->sqlstate = g_strdup(json_text(json, "sqlstate"));
    details->summary = g_strdup(json_text(json, "summary"));
    return error;
}

char *error_describe(const GError *error)
{
    const char *setting = error_setting(error) ?: "";
    g_autofree char *whole = g_strconcat(setting, *setting ? " " : "", error->message, NULL);
    return redact_to_utf8(whole);
}
