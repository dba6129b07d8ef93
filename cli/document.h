/* tidemark.yaml as JSON, with the line of every key kept for messages.
 *
 * A scalar is text, with ${env.NAME} filled in, unless JSON would spell it just so. The settings tables type
 * it later, so `no` and `007` mean what they say. Errors begin with FILE:LINE. */
#pragma once

#include "common/base/error.h"

typedef struct {
    char *path;
    json_t *root;
    json_t *lines;      /* by dotted path of keys */
    json_t *secrets;    /* values from the environment that may be credentials */
    json_t *connectors; /* descriptions of the installed ones that it names */
} Document;

/* With a `connection`, the rest of the file is left out, and its variables need not be set. */
Document *document_load(const char *path, const char *connection, GError **error);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

/* The line of a setting, or of the nearest thing around it that the file has; 0 if there is none. */
int document_line(const Document *document, const char *setting);

/* Adds to the parameters of a method those that carry the file: config, secrets and connectors. Does nothing for a NULL
 * document. Returns `params`. */
json_t *document_attach(const Document *document, json_t *params);
