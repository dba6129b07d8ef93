/* The commands that look after a cluster's secrets. */
#include "cli/commands/commands.h"
#include "common/base/secret.h"

static bool keygen(Invocation *invocation, GError **error)
{
    json_auto_t *secrets = json_object();
    for (const char *const *name = SETTING_CHOICES("TIDEMARK_TOKEN", "TIDEMARK_CLUSTER_KEY", "TIDEMARK_SECRET_KEY");
         *name; name++) {
        g_autofree char *secret = secret_generate();
        json_object_set_new(secrets, *name, json_string(secret));
        if (!json_flag(invocation->options, "json"))
            printf("%s=%s\n", *name, secret);
    }
    if (json_flag(invocation->options, "json"))
        print_json(secrets);
    return true;
}

const Command KEYGEN_COMMAND = {
    .name = "keygen",
    .help = "Prints a cluster's three secrets, newly made, as NAME=value lines.",
    .options = OPTIONS(OPTION_JSON),
    .run = keygen,
};

static bool rekey(Invocation *invocation, GError **error)
{
    json_auto_t *result = invocation_call(invocation, "config.rekey", json_object(), error);
    if (result)
        fprintf(stderr, "All %" G_GINT64_FORMAT " stored entries are under the first key. The others can go.\n",
                json_int(result, "entries"));
    return result != NULL;
}

const Command REKEY_COMMAND = {
    .name = "rekey",
    .help = "Encrypts all stored settings under the first key in the coordinator's TIDEMARK_SECRET_KEY.",
    .options = OPTIONS(OPTION_FILE),
    .run = rekey,
};
