#include "worker/rest/path.h"

static const char *const ROOTS[] = {
    [PATH_BODY] = "body", [PATH_HEADER] = "header", [PATH_LINK] = "link", [PATH_LAST] = "last"};

/* Reads one .name, ["name"], ['name'] or [0], and moves past it. NULL if there is none. */
static char *take_step(const char **text)
{
    const char *start = *text + 1;
    size_t length = 0, closing = 0;
    if (**text == '.') {
        length = strcspn(start, ".[] \t");
    } else if (**text == '[' && (*start == '"' || *start == '\'')) {
        const char *end = strchr(start + 1, *start);
        length = end && end[1] == ']' ? (size_t)(end - ++start) : 0;
        closing = 2;
    } else if (**text == '[') {
        length = strspn(start, "0123456789");
        length = start[length] == ']' ? length : 0;
        closing = 1;
    }
    if (!length)
        return NULL;
    *text = start + length + closing;
    return g_strndup(start, length);
}

Path *path_parse(const char *text, const char *setting, GError **error)
{
    g_autofree char *name = g_strndup(text, strcspn(text, ".["));
    size_t root = 0;
    while (root < G_N_ELEMENTS(ROOTS) && strcmp(ROOTS[root], name) != 0)
        root++;
    if (root == G_N_ELEMENTS(ROOTS)) {
        error_set_setting(error, setting, "must begin with body, header, link or last. Did you mean body.%s?", text);
        return NULL;
    }

    g_autoptr(GStrvBuilder) steps = g_strv_builder_new();
    size_t count = 0;
    const char *rest = text + strlen(name);
    for (char *step; (step = take_step(&rest)); g_free(step), count++)
        g_strv_builder_add(steps, step);
    if (*rest || (root != PATH_BODY && count == 0) || ((root == PATH_HEADER || root == PATH_LINK) && count > 1)) {
        error_set_setting(error, setting, "is no path. Write it as body.a.b, body[\"a.b\"], header.NAME or link.next");
        return NULL;
    }
    Path *path = g_new(Path, 1);
    *path = (Path){(PathRoot)root, g_strv_builder_end(steps)};
    return path;
}

void path_free(Path *path)
{
    g_strfreev(path->steps);
    g_free(path);
}
