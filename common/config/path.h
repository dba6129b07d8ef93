/* Paths to values: body.data.items, body["@odata.nextLink"], body.pages[0].next, header.x-next, link.next, last.id.
 * One that can only be into a record has no root: status, ["@removed"], owner.id. */
#pragma once

#include "common/base/error.h"

/* As bits, so that a setting can say which it takes. */
typedef enum {
    PATH_BARE = 0,
    PATH_BODY = 1 << 0,
    PATH_HEADER = 1 << 1,
    PATH_LINK = 1 << 2,
    PATH_LAST = 1 << 3,
    PATH_RECORD = 1 << 4,
    PATH_PARENT = 1 << 5,
} PathRoot;

enum { PATH_IN_RESPONSE = PATH_BODY | PATH_HEADER | PATH_LINK | PATH_LAST };

typedef struct {
    PathRoot root;
    char **steps; /* ends with NULL; one step for a header, a link or a parent */
} Path;

/* A failure is a config error about `setting`. */
Path *path_parse(const char *text, unsigned roots, const char *setting, GError **error);
void path_free(Path *path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Path, path_free)
