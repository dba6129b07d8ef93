#include "worker/connectors/odbc/url.h"

#include <limits.h>
#include <odbcinst.h>

#include "common/base/error.h"
#include "worker/host/allowed_paths.h"

/* Matches `key = value` or `key = {value}`. In braces a value may hold semicolons, and }} stands for a brace. */
static const char ATTRIBUTE_PATTERN[] = "\\s*([^=;]+?)\\s*=\\s*(?:\\{((?:[^}]|\\}\\})*)\\}|([^;]*))";
enum { GROUP_KEY = 1, GROUP_BRACED_VALUE, GROUP_PLAIN_VALUE };

/* Matches the keys of the attributes with which drivers load or write a file. A repeated key is refused with them,
 * because a driver might heed the value that was not checked. */
static const char FORBIDDEN_KEY_PATTERN[] = "FILE|LOADEXT|PLUGIN|REPEATED|TRACE|LOG";

json_t *odbc_url_parse(const char *url)
{
    json_t *attributes = json_object();
    g_autoptr(GRegex) pattern = g_regex_new(ATTRIBUTE_PATTERN, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    g_regex_match(pattern, url, 0, &match);
    while (g_match_info_matches(match)) {
        /* The list ends after the last group that matched, so with a value in braces the plain one is NULL. */
        g_auto(GStrv) groups = g_match_info_fetch_all(match);
        const char *value = groups[GROUP_PLAIN_VALUE] ?: groups[GROUP_BRACED_VALUE];

        g_autofree char *key = g_ascii_strup(groups[GROUP_KEY], -1);
        if (json_get(attributes, key))
            json_object_set_new(attributes, "REPEATED", json_string(value));
        else
            json_object_set_new(attributes, key, json_string(value));

        g_match_info_next(match, NULL);
    }
    return attributes;
}

/* Whether odbcinst.ini, which only the machine's administrator writes, has a driver of this name. */
static bool is_installed_driver(const char *name)
{
    char library[PATH_MAX] = "";
    SQLGetPrivateProfileString(name, "Driver", "", library, sizeof library, "ODBCINST.INI");
    return *library != '\0';
}

static bool is_allowed_attribute(const char *key, const char *value)
{
    if (strcmp(key, "DRIVER") == 0)
        return is_installed_driver(value);
    return !g_regex_match_simple(FORBIDDEN_KEY_PATTERN, key, 0, 0);
}

/* Checks the value of the attribute Database, which for SQLite is a file, and for a server merely a name. */
static bool check_database(const char *database, GError **error)
{
    bool is_file = strpbrk(database, "/:") || g_file_test(database, G_FILE_TEST_EXISTS);
    if (!is_file)
        return true;

    g_autofree char *allowed_path = allowed_path_resolve(database, "source", error);
    if (!allowed_path)
        return false;

    /* The driver would not take a relative path from the folder against which it has just been checked. */
    if (database[0] != '/')
        return fail_setting(error, "source", "has a url whose Database must be an absolute path");
    return true;
}

bool odbc_url_check_allowed(const char *url, GError **error)
{
    bool is_commands_own_worker = g_getenv(ALLOWED_BASE_VARIABLE) != NULL;
    if (is_commands_own_worker)
        return true;

    json_auto_t *attributes = odbc_url_parse(url);
    json_each_member (key, value, attributes) {
        if (!is_allowed_attribute(key, json_string_value(value)))
            return fail_setting(
                error, "source",
                "has a url whose %s a cluster's worker does not take. Name a driver of odbcinst.ini, or a DSN", key);

        if (strcmp(key, "DATABASE") == 0) {
            if (!check_database(json_string_value(value), error))
                return false;
        }
    }
    return true;
}
