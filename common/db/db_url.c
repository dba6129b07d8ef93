#include "common/db/db_url.h"

#include <glib.h>
#include <libpq-fe.h>
#include <string.h>

#include "common/base/redact.h"

/* libpq marks the options that a dialog should hide, which are the passwords. */
static bool is_password(const PQconninfoOption *option)
{
    return strcmp(option->dispchar, "*") == 0;
}

/* Whether an option of a URL holds a part of the password by mistake. That happens when the password has an "@" or a
 * "/" that is not percent-encoded: postgres://ann:se@cret@db has the host "cret@db". libpq's errors would quote it. */
static bool holds_part_of_password(const PQconninfoOption *option)
{
    bool follows_password = strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "dbname") == 0;
    if (!follows_password || option->val[0] == '\0')
        return false;

    /* An "@" at the very start is in order: it marks a socket in Linux's abstract namespace. */
    return strchr(option->val + 1, '@') != NULL;
}

bool db_url_secrets(const char *url, json_t *secrets)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    if (!options)
        return false;

    bool has_url_syntax = strstr(url, "://") != NULL;
    bool is_well_formed = true;
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        if (!option->val)
            continue;
        if (is_password(option))
            json_array_append_new(secrets, json_string(option->val));
        if (has_url_syntax && holds_part_of_password(option))
            is_well_formed = false;
    }

    PQconninfoFree(options);
    return is_well_formed;
}

void db_url_redact(const char *url)
{
    /* Whatever passwords can be found are registered, even in a malformed string. */
    json_auto_t *secrets = json_array();
    db_url_secrets(url, secrets);
    redact_add_all(secrets);
}

/* Returns a new object of the options that say which database `url` names, or NULL if it is malformed. */
static json_t *find_address(const char *url)
{
    /* Some hosted services choose the server by the user's name, or by the options. */
    static const char *const KEYWORDS[] = {"host", "hostaddr", "port", "dbname", "service", "user", "options", NULL};

    PQconninfoOption *options = PQconninfoParse(url, NULL);
    if (!options)
        return NULL;

    json_t *address = json_object();
    for (const PQconninfoOption *option = options; option->keyword; option++)
        if (option->val && g_strv_contains(KEYWORDS, option->keyword))
            json_object_set_new(address, option->keyword, json_string_nocheck(option->val));
    PQconninfoFree(options);
    return address;
}

bool db_urls_have_same_address(const char *url, const char *other_url)
{
    json_auto_t *address = find_address(url);
    json_auto_t *other_address = find_address(other_url);
    return json_equal(address, other_address);
}
