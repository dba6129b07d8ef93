/* Running a program of Singer's or Airbyte's, which takes its settings, catalog and state as files.
 *
 * The files are in memory, so a slot that is killed leaves no secret on a disk. What the program changes in its
 * settings, such as a refresh token, is stored by a coordinator, and used from then on. */
#pragma once

#include "common/config/rate_settings.h"
#include "worker/interface/connector.h"

/* clang-format off */
#define TAP_SETTINGS \
    {"command", SETTING_WORDS, .required = true, .help = "The program, with any first arguments."}, \
    {"config", SETTING_OBJECT, .help = "Its own settings."}, \
    SILENCE_SETTING
/* clang-format on */

extern const Setting TAP_COLLECTION_SETTINGS[];

/* As ConnectorSpec's. */
bool tap_check_connection(const json_t *connection, json_t *secrets, GError **error);
bool tap_check_collection(const json_t *collection, json_t *secrets, GError **error);
bool tap_needs_coordinator(const json_t *connection);

typedef struct Tap Tap;

/* Borrows `source`. */
Tap *tap_new(const ConnectorContext *source, GError **error);
void tap_free(Tap *tap);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tap, tap_free)

/* Each returns a path, which lasts as long as the tap. The settings are written anew for every run. */
const char *tap_config_path(Tap *tap);
const char *tap_add_file(Tap *tap, const char *name, const char *content);

typedef bool (*LineReader)(void *context, const char *line, GError **error);

/* Runs the command with further `arguments`, which end with NULL. Succeeds if it exits with 0. */
bool tap_run(Tap *tap, const char *const *arguments, LineReader reader, void *context, GError **error);

/* For a reader. The first stores some of the settings, given as JSON; the second says that a record has come. */
bool tap_change_config(Tap *tap, const char *text, GError **error);
bool tap_note_progress(Tap *tap, GError **error);

/* Keeps the values in a config or a state that look like credentials out of logs and errors. */
void tap_redact(const char *text);
