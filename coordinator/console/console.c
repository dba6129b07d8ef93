#include "coordinator/console/console.h"

static const struct {
    const char *path, *text;
} FILES[] = {
#include "pages.h"
};

static const struct {
    const char *suffix, *type;
} TYPES[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

const HttpHeader CONSOLE_HEADERS[] = {
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                                "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                                "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
    {"Referrer-Policy", "no-referrer"},
    {"Cache-Control", "no-cache"}, /* so that no module outlives an upgrade */
    {},
};

static const char *type_of(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(TYPES); i++)
        if (g_str_has_suffix(path, TYPES[i].suffix))
            return TYPES[i].type;
    return "application/octet-stream";
}

void console_serve(void *context, HttpRequest *request, const GString *body)
{
    const char *name = http_request_rest_of_path(request);
    g_autofree char *path = g_strconcat("coordinator/console/", *name ? name : "index.html", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        if (strcmp(FILES[i].path, path) == 0) {
            http_request_answer_text(request, 200, type_of(path), FILES[i].text);
            return;
        }
    }
    http_request_answer_text(request, 404, "text/plain; charset=utf-8", "the console has no such file\n");
}
