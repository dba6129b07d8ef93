/* Paths into a response: body.data.items, body["@odata.nextLink"], body.pages[0].next, header.x-next,
 * link.next, last.id. */
#pragma once

#include "common/error.h"

typedef enum { PATH_BODY, PATH_HEADER, PATH_LINK, PATH_LAST } PathRoot;

typedef struct {
    PathRoot root;
    char **steps; /* ends with NULL; one step for a header or a link */
} Path;

/* A failure is a config error about `setting`. */
Path *path_parse(const char *text, const char *setting, GError **error);
void path_free(Path *path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Path, path_free)
