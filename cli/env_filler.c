#include "cli/env_filler.h"

#include "common/base/json.h"
#include "common/base/redact.h"

/* How a variable begins. Left by itself in a filled value, it marks a variable that had no value. */
static const char OPENING[] = "${env.";

struct EnvFiller {
    const char *file;
    char *used_prefix;   /* as "connections.shop.", if only that connection will be used; else NULL */
    json_t *secrets;     /* borrowed */
    GError *unset_error; /* about a variable that had no value; NULL if all had one */
};

EnvFiller *env_filler_new(const char *file, const char *connection, json_t *secrets)
{
    EnvFiller *filler = g_new(EnvFiller, 1);
    *filler = (EnvFiller){.file = file, .secrets = secrets};
    if (connection)
        filler->used_prefix = g_strconcat("connections.", connection, ".", NULL);
    return filler;
}

void env_filler_free(EnvFiller *filler)
{
    g_free(filler->used_prefix);
    g_clear_error(&filler->unset_error);
    g_free(filler);
}

/* Whether the variable `name`, used in the value at `path`, may hold a credential. Its name may say so. So does being
 * sent in an HTTP request, since an API can take its credential under any name. */
static bool may_be_credential(const char *name, const char *path)
{
    bool is_sent = strstr(path, ".request.") || strstr(path, ".headers.") || strstr(path, ".for_each.");
    return is_sent || redact_name_is_sensitive(name);
}

/* Remembers the error for a variable that has no usable value. `reason` reads on from "the variable NAME is".
 *
 * Only one such error is kept. It is the first in the file, unless a later one is in the connection that will be used,
 * which makes it the likelier cause. */
static void remember_unset(EnvFiller *filler, const char *name, const char *reason, const char *path, size_t line)
{
    bool is_in_used_connection = filler->used_prefix && g_str_has_prefix(path, filler->used_prefix);
    if (filler->unset_error && !is_in_used_connection)
        return;

    g_clear_error(&filler->unset_error);
    error_set(&filler->unset_error, ERROR_CONFIG, "%s:%zu: the variable %s is %s. Export it where this command runs",
              filler->file, line, name, reason);
}

/* Returns the text that replaces the variable `name`: its value, or OPENING if it has no usable one. A value that may
 * be a credential is added to the secrets. */
static const char *look_up(EnvFiller *filler, const char *name, const char *path, size_t line)
{
    const char *value = g_getenv(name);
    if (!value) {
        remember_unset(filler, name, "not set", path, line);
        return OPENING;
    }
    if (!g_utf8_validate(value, -1, NULL)) {
        remember_unset(filler, name, "not UTF-8", path, line);
        return OPENING;
    }

    if (*value && may_be_credential(name, path))
        json_add_text(filler->secrets, value);
    return value;
}

char *env_filler_fill(EnvFiller *filler, const char *text, const char *path, size_t line, GError **error)
{
    g_autoptr(GString) filled = g_string_new(NULL);
    const char *rest = text;

    for (const char *opening = strstr(rest, OPENING); opening; opening = strstr(rest, OPENING)) {
        const char *name_start = opening + strlen(OPENING);
        const char *closing = strchr(name_start, '}');
        if (!closing) {
            error_set(error, ERROR_CONFIG, "%s:%zu: ${env. has no closing brace", filler->file, line);
            return NULL;
        }

        g_autofree char *name = g_strndup(name_start, (size_t)(closing - name_start));
        g_string_append_len(filled, rest, opening - rest);
        g_string_append(filled, look_up(filler, name, path, line));
        rest = closing + 1;
    }

    g_string_append(filled, rest);
    return g_string_free(g_steal_pointer(&filled), false);
}

bool env_filler_check_all_filled(EnvFiller *filler, const json_t *used, GError **error)
{
    if (!filler->unset_error)
        return true;

    /* A variable with no value has left OPENING behind. If that is gone, the variable was in an unused part. */
    g_autofree char *text = json_format(used);
    if (!strstr(text, OPENING))
        return true;

    g_propagate_error(error, g_steal_pointer(&filler->unset_error));
    return false;
}
