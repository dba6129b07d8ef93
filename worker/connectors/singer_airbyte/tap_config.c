#include "worker/connectors/singer_airbyte/tap_config.h"

#include "common/base/clock.h"
#include "common/protocol/wire.h"
#include "worker/connectors/singer_airbyte/tap_secrets.h"
#include "worker/format/json/raw_json.h"
#include "worker/interface/shared_token.h"

#include <float.h>
#include <string.h>

/* A slot that has the turn is safe from being killed for WIRE_SHIELD_MS, so the turn must end well before that. */
enum { MAX_TURN_MS = WIRE_SHIELD_MS * 3 / 4 };

static const char CONFIG_FILE[] = "config.json";

struct TapConfig {
    TapFiles *files;
    SharedToken *shared;
    bool has_refresh_token;

    char *given;        /* the user's config, as JSON text */
    json_t *members;    /* the config with the program's changes, as {name: JSON text} */
    char *file_content; /* what the config file held when it was last written or read */

    bool has_turn;
    int64_t turn_started_ms;
};

/* Returns the connection's `config` as newly allocated JSON text, which is always the same for the same config. */
static char *format_given_config(const json_t *given)
{
    if (!given)
        return g_strdup("{}");

    /* With 15 digits, a decimal is spelled as it was typed. */
    return json_dumps(given, JSON_SORT_KEYS | JSON_REAL_PRECISION(DBL_DIG));
}

/* Returns the new value that identifies the stored config. When that value changes, what was stored no longer applies.
 *
 * If the user's config has refresh tokens, only they count. Their successors must outlast a change to the rest of the
 * config, since the tokens that the user gave are no longer valid. Otherwise the whole config, `given_json`, counts. */
static json_t *make_identity(const ConnectorContext *source, const char *given_json)
{
    json_auto_t *tokens = tap_secrets_list_refresh_tokens(json_get(source->connection, "config"));
    if (json_object_size(tokens) > 0)
        return json_pack("[sO]", source->name, tokens);
    return json_pack("[ss]", source->name, given_json);
}

TapConfig *tap_config_new(const ConnectorContext *source, TapFiles *files)
{
    const json_t *given = json_get(source->connection, "config");
    char *given_json = format_given_config(given);
    json_auto_t *identity = make_identity(source, given_json);

    TapConfig *config = g_new(TapConfig, 1);
    *config = (TapConfig){
        .files = files,
        .shared = shared_token_new(source, identity),
        .has_refresh_token = tap_secrets_have_refresh_token(given),
        .given = given_json,
        .members = raw_json_split(given_json),
    };
    return config;
}

void tap_config_free(TapConfig *config)
{
    shared_token_free(config->shared);
    g_free(config->given);
    json_decref(config->members);
    g_free(config->file_content);
    g_free(config);
}

const char *tap_config_write_file(TapConfig *config)
{
    g_free(config->file_content);
    config->file_content = raw_json_join(config->members);

    tap_secrets_redact(config->file_content);
    return tap_files_write(config->files, CONFIG_FILE, config->file_content);
}

/* Merges two edits of one JSON value: the user once gave `old_given`, which the program turned into `changed`, and the
 * user now gives `new_given`. Objects are merged member by member. Where both have changed a value, the user's wins.
 *
 * Each argument is JSON text, or NULL for a member that is absent. So is the result, which is newly allocated. */
static char *merge_edits(const char *old_given, const char *changed, const char *new_given)
{
    bool user_has_edited = g_strcmp0(old_given, new_given) != 0;
    if (!user_has_edited)
        return g_strdup(changed);

    json_auto_t *changed_members = raw_json_split(changed);
    json_auto_t *merged_members = raw_json_split(new_given);
    if (!json_is_object(changed_members) || !json_is_object(merged_members))
        return g_strdup(new_given);

    json_auto_t *old_members = raw_json_split(old_given);
    json_each_member (name, changed_member, changed_members) {
        g_autofree char *merged = merge_edits(json_text(old_members, name), json_string_value(changed_member),
                                              json_text(merged_members, name));
        if (merged)
            raw_json_put(merged_members, name, merged);
    }
    return raw_json_join(merged_members);
}

/* Lays the program's earlier changes, which are stored as {given, changed}, over the config. */
static void apply_stored_changes(TapConfig *config, const json_t *stored)
{
    g_autofree char *merged = merge_edits(json_text(stored, "given"), json_text(stored, "changed"), config->given);
    json_auto_t *members = raw_json_split(merged);
    if (json_is_object(members))
        json_object_update(config->members, members);
}

/* Waits until this process alone may change the stored config, and applies what is stored. */
static bool take_turn(TapConfig *config, GError **error)
{
    if (config->has_turn)
        return true;

    /* The config is stored as a token that has already expired, so every claim is answered with the turn to
     * renew it. */
    json_auto_t *claim = shared_token_claim(config->shared, false, error);
    if (!claim)
        return false;
    config->has_turn = true;
    config->turn_started_ms = clock_now_ms();

    const json_t *stored = json_get(claim, "token");
    if (stored)
        apply_stored_changes(config, stored);
    return true;
}

/* Ends the turn, if this process has it, and leaves the stored config as it is. */
static bool end_turn(TapConfig *config, GError **error)
{
    if (!config->has_turn)
        return true;

    config->has_turn = false;
    return shared_token_store(config->shared, NULL, 0, error);
}

/* Stores the config, which ends the turn. This process must have the turn. */
static bool store_and_end_turn(TapConfig *config, GError **error)
{
    g_autofree char *changed = raw_json_join(config->members);
    json_auto_t *stored = json_pack("{ss ss}", "given", config->given, "changed", changed);

    config->has_turn = false;
    return shared_token_store(config->shared, stored, 0, error);
}

bool tap_config_prepare(TapConfig *config, GError **error)
{
    if (!take_turn(config, error))
        return false;

    /* Programs renew a refresh token as they start, so one that has such a token keeps the turn until it is
     * past that. */
    if (!config->has_refresh_token && !end_turn(config, error))
        return false;

    tap_config_write_file(config);
    return true;
}

bool tap_config_change(TapConfig *config, const char *json, GError **error)
{
    tap_secrets_redact(json);
    json_auto_t *changes = raw_json_split(json);
    if (!json_is_object(changes))
        return true;

    if (!take_turn(config, error))
        return false;
    json_object_update(config->members, changes);
    return store_and_end_turn(config, error);
}

bool tap_config_poll(TapConfig *config, GError **error)
{
    g_autofree char *content = tap_files_read(config->files, CONFIG_FILE);
    if (content && strcmp(content, config->file_content) != 0) {
        g_free(config->file_content);
        config->file_content = g_steal_pointer(&content);

        /* A file that is only half written is not JSON, and is ignored. It will have changed again by a later poll. */
        return tap_config_change(config, config->file_content, error);
    }

    if (config->has_turn && clock_now_ms() - config->turn_started_ms >= MAX_TURN_MS)
        return end_turn(config, error);
    return true;
}

bool tap_config_note_record(TapConfig *config, GError **error)
{
    if (!config->has_turn)
        return true;
    return tap_config_finish(config, error);
}

bool tap_config_finish(TapConfig *config, GError **error)
{
    if (!tap_config_poll(config, error))
        return false;
    return end_turn(config, error);
}
