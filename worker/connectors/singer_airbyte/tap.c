#include "worker/connectors/singer_airbyte/tap.h"

#include "common/base/error.h"
#include "common/base/redact.h"
#include "common/protocol/wire.h"
#include "worker/format/json/raw_json.h"
#include "worker/host/program.h"
#include "worker/interface/shared_token.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define REFRESH_TOKEN "refresh.?token"

enum { LOOK_MS = 200, TURN_MS = WIRE_SHIELD_MS * 3 / 4 };

const Setting TAP_COLLECTION_SETTINGS[] = {
    {"table", SETTING_TEXT, .required = true, .identity = true, .help = "The stream."},
    {"method", SETTING_TEXT, .choices = SETTING_CHOICES("full", "incremental", "log"), .identity = true,
     .help = "How the program reads it. By default, incrementally where it can."},
    {"cursor", SETTING_TEXT, .identity = true, .help = "The field that it goes by, where it offers a choice."},
    {},
};

struct Tap {
    const ConnectorContext *source;
    char *folder;
    SharedToken *grant;
    json_t *files;      /* {name: [path, descriptor]} */
    char *given;        /* the user's config */
    json_t *config;     /* its members as JSON text, with what the program has changed */
    char *written;      /* the file's content when we last looked */
    int64_t claimed_ms; /* since when it has been our turn to change the settings, or 0 */
};

static void collect_secrets(const json_t *value, bool is_sensitive, json_t *secrets)
{
    if (json_is_string(value) && is_sensitive)
        json_array_append(secrets, (json_t *)value);
    /* A password in a URL, or a pair in a query or a connection string. */
    g_auto(GStrv) parts =
        g_regex_split_simple("(?|(://)[^/:@]*:([^/@]+)@|(\\w+)=([^\\s;&]+))", json_string_value(value) ?: "", 0, 0);
    for (char **part = parts; part[0] && part[1]; part += 3)
        if (*part[1] == ':' || redact_name_is_sensitive(part[1]))
            json_array_append_new(secrets, json_string(part[2]));
    json_each (entry, value)
        collect_secrets(entry, is_sensitive, secrets);
    json_each_member (name, member, value)
        collect_secrets(member, redact_name_is_sensitive(name) || (is_sensitive && !g_str_has_suffix(name, "type")),
                        secrets);
}

void tap_redact(const char *text)
{
    json_auto_t *values = json_loads(text ?: "", JSON_DECODE_INT_AS_REAL, NULL);
    json_auto_t *secrets = json_array();
    collect_secrets(values, false, secrets);
    redact_add_all(secrets);
}

bool tap_check_connection(const json_t *connection, json_t *secrets, GError **error)
{
    collect_secrets(json_get(connection, "config"), false, secrets);
    return true;
}

bool tap_check_collection(const json_t *collection, json_t *secrets, GError **error)
{
    return !json_get(collection, "watermark") ||
           fail_setting(error, "watermark", "has no use here: the program keeps its own state. See cursor");
}

bool tap_needs_coordinator(const json_t *connection)
{
    g_autofree char *text = json_get(connection, "config") ? json_format(json_get(connection, "config")) : NULL;
    return g_regex_match_simple(REFRESH_TOKEN "\"", text ?: "", G_REGEX_CASELESS, 0);
}

static void collect_refresh_tokens(const json_t *value, json_t *tokens)
{
    json_each (entry, value)
        collect_refresh_tokens(entry, tokens);
    json_each_member (name, member, value) {
        if (json_string_length(member) && g_regex_match_simple(REFRESH_TOKEN "$", name, G_REGEX_CASELESS, 0))
            json_object_set(tokens, json_string_value(member), json_true());
        collect_refresh_tokens(member, tokens);
    }
}

/* A chain of refresh tokens outlasts a change to the rest of the config, since its first link is good no longer. */
static json_t *list_terms(const ConnectorContext *source, const char *given)
{
    json_auto_t *tokens = json_object();
    collect_refresh_tokens(json_get(source->connection, "config"), tokens);
    return json_pack("[so]", source->name, json_object_size(tokens) ? json_incref(tokens) : json_string(given));
}

Tap *tap_new(const ConnectorContext *source, GError **error)
{
    g_autoptr(GError) problem = NULL;
    char *folder = g_dir_make_tmp("tidemark-XXXXXX", &problem);
    if (!folder) {
        error_set(error, ERROR_TRANSIENT, "%s", problem->message);
        return NULL;
    }
    const json_t *config = json_get(source->connection, "config");
    /* With 15 digits, a decimal is spelled as it was typed. */
    char *given = config ? json_dumps(config, JSON_SORT_KEYS | JSON_REAL_PRECISION(15)) : g_strdup("{}");
    json_auto_t *terms = list_terms(source, given);
    Tap *tap = g_new(Tap, 1);
    *tap = (Tap){source, folder, shared_token_new(source, terms), json_object(), given, raw_json_split(given)};
    return tap;
}

void tap_free(Tap *tap)
{
    json_each_member (name, file, tap->files) {
        g_unlink(json_string_value(json_array_get(file, 0)));
        close((int)json_integer_value(json_array_get(file, 1)));
    }
    g_rmdir(tap->folder);
    g_free(tap->folder);
    shared_token_free(tap->grant);
    g_free(tap->written);
    json_decref(tap->files);
    g_free(tap->given);
    json_decref(tap->config);
    g_free(tap);
}

const char *tap_add_file(Tap *tap, const char *name, const char *content)
{
    if (!json_get(tap->files, name))
        json_object_set_new(
            tap->files, name,
            json_pack("[oi]", json_sprintf("%s/%s", tap->folder, name), memfd_create(name, MFD_CLOEXEC)));
    const char *path = json_string_value(json_array_get(json_get(tap->files, name), 0));
    int fd = (int)json_integer_value(json_array_get(json_get(tap->files, name), 1));
    g_autofree char *real = g_strdup_printf("/proc/%d/fd/%d", getpid(), fd);
    g_unlink(path);
    /* If this fails, the program will say that it has no such file. */
    return ftruncate(fd, 0) == 0 && pwrite(fd, content, strlen(content), 0) == (ssize_t)strlen(content) &&
                   symlink(real, path) == 0
               ? path
               : "/nonexistent";
}

const char *tap_config_path(Tap *tap)
{
    g_free(tap->written);
    tap->written = raw_json_join(tap->config);
    tap_redact(tap->written);
    return tap_add_file(tap, "config.json", tap->written);
}

/* The user had `before`, which the program `changed`, and now has `given`. Where both made a change, the user's wins.
 * Each is JSON text, or NULL where there is no such member. */
static char *merge(const char *before, const char *changed, const char *given)
{
    if (g_strcmp0(before, given) == 0)
        return g_strdup(changed);
    json_auto_t *old = raw_json_split(before);
    json_auto_t *programs = raw_json_split(changed);
    json_auto_t *users = raw_json_split(given);
    if (!json_is_object(programs) || !json_is_object(users))
        return g_strdup(given);
    json_each_member (name, text, programs) {
        g_autofree char *member = merge(json_text(old, name), json_string_value(text), json_text(users, name));
        raw_json_put(users, name, member);
    }
    return raw_json_join(users);
}

/* What is stored has always expired, so each claim is a turn. */
static bool take_turn(Tap *tap, GError **error)
{
    if (tap->claimed_ms)
        return true;
    json_auto_t *claim = shared_token_claim(tap->grant, false, error);
    if (!claim)
        return false;
    tap->claimed_ms = clock_now_ms();
    const json_t *stored = json_get(claim, "token");
    if (stored) {
        g_autofree char *merged = merge(json_text(stored, "given"), json_text(stored, "changed"), tap->given);
        json_auto_t *members = raw_json_split(merged);
        json_object_update(tap->config, members);
    }
    return true;
}

static bool end_turn(Tap *tap, bool stores, GError **error)
{
    g_autofree char *changed = stores ? raw_json_join(tap->config) : NULL;
    json_auto_t *token = stores ? json_pack("{ss ss}", "given", tap->given, "changed", changed) : NULL;
    bool has_ended = !tap->claimed_ms || shared_token_store(tap->grant, token, 0, error);
    tap->claimed_ms = 0;
    return has_ended;
}

bool tap_change_config(Tap *tap, const char *text, GError **error)
{
    json_auto_t *changes = raw_json_split(text);
    tap_redact(text);
    return !json_is_object(changes) ||
           (take_turn(tap, error) && json_object_update(tap->config, changes) == 0 && end_turn(tap, true, error));
}

/* A file that is half written is no JSON, and is looked at again. */
static bool look_at_config(Tap *tap, GError **error)
{
    g_autofree char *content = NULL;
    const char *path = json_string_value(json_array_get(json_get(tap->files, "config.json"), 0));
    if (!g_file_get_contents(path, &content, NULL, NULL) || strcmp(content, tap->written) == 0)
        return !tap->claimed_ms || clock_now_ms() - tap->claimed_ms < TURN_MS || end_turn(tap, false, error);
    g_free(tap->written);
    tap->written = g_strdup(content);
    return tap_change_config(tap, content, error);
}

bool tap_note_progress(Tap *tap, GError **error)
{
    return !tap->claimed_ms || (look_at_config(tap, error) && end_turn(tap, false, error));
}

/* Programs built on Meltano's SDK exit with 0 on SIGTERM. */
static bool has_stopped_early(const Program *program, GError **error)
{
    return program_has_said(program, "Gracefully shutting down") &&
           !(fail(error, ERROR_TRANSIENT, "it was told to stop") || program_add_error_context(program, error));
}

static bool follow(Tap *tap, Program *program, LineReader reader, void *context, GError **error)
{
    for (int64_t heard_ms = clock_now_ms(), looked_ms = 0;;) {
        GString *line;
        int64_t silence_ms = source_silence_ms(tap->source);
        ProgramStep step = program_step(program, LOOK_MS, &line, error);
        if (step == PROGRAM_FAILED || step == PROGRAM_ENDED)
            return step == PROGRAM_ENDED && !has_stopped_early(program, error);
        heard_ms = step == PROGRAM_LINE ? clock_now_ms() : heard_ms;
        if (clock_now_ms() - heard_ms > silence_ms)
            return program_fail_silent(program, silence_ms, error);
        if (step == PROGRAM_LINE && !reader(context, line->str, error))
            return program_add_error_context(program, error);
        if (clock_now_ms() - looked_ms >= LOOK_MS && (looked_ms = clock_now_ms()) && !look_at_config(tap, error))
            return false;
    }
}

/* Programs renew a token as they start, so with one that may be good only once, they start in turn. */
bool tap_run(Tap *tap, const char *const *arguments, LineReader reader, void *context, GError **error)
{
    if (!take_turn(tap, error) || (!tap_needs_coordinator(tap->source->connection) && !end_turn(tap, false, error)))
        return false;
    tap_config_path(tap);
    json_auto_t *words = json_deep_copy(json_get(tap->source->connection, "command"));
    for (; *arguments; arguments++)
        json_array_append_new(words, json_string(*arguments));
    g_autoptr(Program) program = program_start(words, "source", error);
    if (program)
        program_end_input(program);
    bool has_ended = program && follow(tap, program, reader, context, error);
    return look_at_config(tap, has_ended ? error : NULL) && end_turn(tap, false, has_ended ? error : NULL) && has_ended;
}
