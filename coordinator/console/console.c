#include "coordinator/console/console.h"

#include <microhttpd.h>

typedef struct {
    const char *path; /* from the root of the repository */
    const char *text;
} ConsoleFile;

/* The Makefile generates pages.h, with one row for each file. */
static const ConsoleFile FILES[] = {
#include "pages.h"
};

static const struct {
    const char *suffix;
    const char *content_type;
} CONTENT_TYPES[] = {
    {.suffix = ".html", .content_type = "text/html; charset=utf-8"},
    {.suffix = ".css", .content_type = "text/css; charset=utf-8"},
    {.suffix = ".js", .content_type = "text/javascript; charset=utf-8"},
    {.suffix = ".svg", .content_type = "image/svg+xml"},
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

static const char *find_content_type(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(CONTENT_TYPES); i++)
        if (g_str_has_suffix(path, CONTENT_TYPES[i].suffix))
            return CONTENT_TYPES[i].content_type;
    return "application/octet-stream";
}

/* The console's file called `name`, or NULL. Only the built-in table is searched, so no name can reach the disk. */
static const ConsoleFile *find_file(const char *name)
{
    g_autofree char *path = g_strconcat("coordinator/console/", name, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++)
        if (strcmp(FILES[i].path, path) == 0)
            return &FILES[i];
    return NULL;
}

void console_serve(void *context, HttpRequest *request, const GString *body)
{
    const char *name = http_request_rest_of_path(request);
    if (!*name)
        name = "index.html";

    const ConsoleFile *file = find_file(name);
    if (!file) {
        http_request_answer_text(request, MHD_HTTP_NOT_FOUND, "text/plain; charset=utf-8",
                                 "the console has no such file\n");
        return;
    }

    http_request_answer_text(request, MHD_HTTP_OK, find_content_type(file->path), file->text);
}
