#include "common/config/path.h"

static const char *const ROOTS[] = {"body", "header", "link", "last", "record", "parent", NULL};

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

static Path *refuse_root(const char *text, unsigned roots, const char *setting, GError **error)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (unsigned i = 0; ROOTS[i]; i++)
        if (roots >> i & 1)
            g_string_append_printf(list, "%s%s", !list->len ? "" : roots >> (i + 1) ? ", " : " or ", ROOTS[i]);
    error_set_setting(error, setting, "must begin with %s. Did you mean %s.%s?", list->str,
                      ROOTS[g_bit_nth_lsf(roots, -1)], text);
    return NULL;
}

Path *path_parse(const char *text, unsigned roots, const char *setting, GError **error)
{
    g_autofree char *name = g_strndup(text, roots ? strcspn(text, ".[") : 0);
    unsigned root = PATH_BARE;
    for (unsigned i = 0; ROOTS[i]; i++)
        root |= strcmp(ROOTS[i], name) == 0 ? 1U << i : 0;
    if (roots && !(root & roots))
        return refuse_root(text, roots, setting, error);

    g_autofree char *after_root = g_strconcat(roots || *text == '[' ? "" : ".", text + strlen(name), NULL);
    g_autoptr(GStrvBuilder) steps = g_strv_builder_new();
    size_t count = 0;
    const char *rest = after_root;
    for (char *step; (step = take_step(&rest)); g_free(step), count++)
        g_strv_builder_add(steps, step);
    if (*rest || (root != PATH_BODY && count == 0) || (root & (PATH_HEADER | PATH_LINK | PATH_PARENT) && count > 1)) {
        error_set_setting(error, setting, "is no path. Write it as %s",
                          roots & PATH_BODY ? "body.a.b, body[\"a.b\"], header.NAME or link.next"
                          : roots           ? "record.a.b or parent.NAME"
                                            : "a.b, a[0] or [\"a b\"]");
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
