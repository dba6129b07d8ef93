/* The configuration file, tidemark.yaml, as JSON.
 *
 * Only the command line reads YAML. It turns the file into JSON and fills in ${env.NAME}. config_parse() then checks
 * that JSON, first here and again in the coordinator that it is sent to. A Document also remembers the line of every
 * key, so that an error about a setting can point into the file. yaml_loader.h says how YAML maps to JSON. */
#pragma once

#include "common/base/error.h"

typedef struct {
    char *path;
    json_t *root;       /* the file's content, which is an object */
    json_t *lines;      /* {dotted path of a key: its line, from 1} */
    json_t *secrets;    /* an array of the values from the environment that may be credentials */
    json_t *connectors; /* an array, which the caller fills with the descriptions of installed connectors in use */
} Document;

/* Reads the file at `path`. If `connection` is not NULL, `root` has only that connection, and the variables that the
 * rest of the file uses need not be set.
 *
 * Fails with ERROR_CONFIG. The message of a mistake in the file begins with FILE:LINE. */
Document *document_load(const char *path, const char *connection, GError **error);
void document_free(Document *document);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Document, document_free)

/* The line of a setting that is given by its dotted path, such as "collections.orders.into.table". For a setting that
 * the file does not have, it is the line of the nearest key around it. Returns 0 if there is none. */
int document_line(const Document *document, const char *setting);

/* Adds the parameters that carry the file to the parameters of an RPC method: `config`, `secrets` and `connectors`.
 * Does nothing if `document` is NULL. Returns `params`. */
json_t *document_attach(const Document *document, json_t *params);
