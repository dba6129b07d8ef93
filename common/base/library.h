/* Loads the libraries that come with Tidemark because Debian lacks them, or has too old a version.
 *
 * deploy/library fetches them. They lie under lib/tidemark, in the program's own folder or in the one above. Each is
 * loaded by the first task that needs it, so that no other command waits for it, and its symbols stay its own. */
#pragma once

#include "common/base/error.h"

#define LIBRARY_REMEDY "Install Tidemark from its package or with `make install`, which both bring it"

typedef struct {
    const char *symbol;
    size_t offset; /* of the pointer to it, in the struct that library_load() fills in */
} LibraryFunction;

typedef struct {
    const char *name; /* for messages, with its version */
    const char *user; /* the feature that needs it, for messages */
    const char *path; /* under lib/tidemark */
    const LibraryFunction *functions;
    size_t function_count;
} Library;

/* Loads a library for good, stores the address of each of its functions in the struct `table`, and returns the handle
 * for dlsym(). Fails with ERROR_PERMANENT if the library is missing, or lacks one of the functions. */
void *library_load(const Library *library, void *table, GError **error);
