/* tidemark keygen and rekey: the commands that look after a cluster's secrets. */
#include "cli/commands/commands.h"
#include "common/base/secret.h"

static const char *const SECRET_NAMES[] = {"TIDEMARK_TOKEN", "TIDEMARK_CLUSTER_KEY", "TIDEMARK_SECRET_KEY"};

static bool execute_keygen(Invocation *invocation, GError **error)
{
    json_auto_t *secrets = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(SECRET_NAMES); i++) {
        g_autofree char *secret = secret_generate();
        json_object_set_new(secrets, SECRET_NAMES[i], json_string(secret));
    }

    if (invocation_wants_json(invocation)) {
        print_json(secrets);
        return true;
    }

    json_each_member (name, secret, secrets)
        printf("%s=%s\n", name, json_string_value(secret));
    return true;
}

const Command KEYGEN_COMMAND = {
    .name = "keygen",
    .help = "Prints a cluster's three secrets, newly made, as NAME=value lines.",
    .options = OPTIONS(OPTION_JSON),
    .run = execute_keygen,
};

static bool execute_rekey(Invocation *invocation, GError **error)
{
    json_auto_t *result = invocation_call(invocation, "config.rekey", json_object(), error);
    if (!result)
        return false;

    fprintf(stderr, "All %" G_GINT64_FORMAT " stored entries are under the first key. The others can go.\n",
            json_int(result, "entries"));
    return true;
}

const Command REKEY_COMMAND = {
    .name = "rekey",
    .help = "Encrypts all stored settings under the first key in the coordinator's TIDEMARK_SECRET_KEY.",
    .options = OPTIONS(OPTION_FILE),
    .run = execute_rekey,
};
