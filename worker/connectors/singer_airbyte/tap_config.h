/* The config of a Singer or Airbyte program: the user's `config`, together with what the program has changed in it.
 *
 * Many programs trade their refresh token for a new one as they start, after which the old one is void. A Singer tap
 * then rewrites its config file, and an Airbyte source sends a CONTROL message. The new token has to reach every later
 * run, on any worker, and no two programs may use the same old one.
 *
 * So the changed config is kept by a coordinator, as a shared token (see worker/interface/shared_token.h), which only
 * one process at a time has the turn to change. One run of a program goes like this:
 *
 * 1. tap_config_prepare() waits for the turn, fetches the stored changes, and writes the config file. If the config has
 *    no refresh token, the turn ends at once, and programs can start side by side.
 * 2. The program starts, and may renew its token. tap_config_poll() sees the rewritten file, or tap_config_change() is
 *    given the message. Either one stores the new config and ends the turn.
 * 3. If the program renews nothing, the turn ends with its first record, after 30 seconds, or when it exits.
 *
 * The user may edit the config between runs. What is stored is therefore {given, changed}: the user's config at the
 * time, and what the program made of it. These are merged with the user's present config, member by member:
 *
 *     the user had         {"refresh_token": "A", "start": 2020}
 *     the program made it  {"refresh_token": "B", "start": 2020}
 *     the user now has     {"refresh_token": "A", "start": 2024}
 *     the program gets     {"refresh_token": "B", "start": 2024}
 *
 * Where both have changed a member, the user's value wins. Every function that can fail does so only if the coordinator
 * cannot be asked. */
#pragma once

#include "worker/connectors/singer_airbyte/tap_files.h"
#include "worker/interface/connector.h"

typedef struct TapConfig TapConfig;

/* Starts from the connection's `config`. Borrows `source`, and `files`, among which it keeps the config file. */
TapConfig *tap_config_new(const ConnectorContext *source, TapFiles *files);
void tap_config_free(TapConfig *config);

/* Writes the config file as things stand, and returns its path, which lasts as long as the TapFiles. */
const char *tap_config_write_file(TapConfig *config);

/* Call this before starting the program. Waits for the turn, and writes the config file with the stored changes. */
bool tap_config_prepare(TapConfig *config, GError **error);

/* Call this often while the program runs. Stores the config file if the program has rewritten it, and otherwise ends a
 * turn that has lasted too long. */
bool tap_config_poll(TapConfig *config, GError **error);

/* Lays the members of the object in `json` over the config, and stores the result. Ignores any other JSON. */
bool tap_config_change(TapConfig *config, const char *json, GError **error);

/* Call this for each record. A program that gives records is past renewing its token, so its turn ends. */
bool tap_config_note_record(TapConfig *config, GError **error);

/* Call this when the program has ended, even in failure. Stores a last rewrite of the file, and ends the turn. */
bool tap_config_finish(TapConfig *config, GError **error);
