#include "common/config/setting.h"

#include "tests/unit/unit.h"

static const Setting LOGIN[] = {
    {"user", SETTING_TEXT, .identity = true},
    {"word", SETTING_TEXT, .secret = true},
    {},
};

static const Setting TABLE[] = {
    {"mode", SETTING_TEXT, .choices = SETTING_CHOICES("fast", "safe")},
    {"size", SETTING_INTEGER, .default_value = "4", .min = 1, .max = 5000},
    {"wait", SETTING_DURATION, .min = 100, .max = 3600000},
    {"strict", SETTING_BOOLEAN},
    {"key", SETTING_NAMES, .identity = true},
    {"headers", SETTING_PAIRS},
    {"login", SETTING_GROUP, .members = LOGIN},
    {"extra", SETTING_OBJECT},
    {},
};

static json_t *parse(const char *text, GError **error)
{
    json_auto_t *given = json_of(text);
    return settings_parse(SETTING_TABLES(TABLE), given, error);
}

static const struct {
    const char *given, *expected;
} ACCEPTED[] = {
    {NULL, "{'size': 4, 'login': {}}"},
    {"{'size': null, 'mode': null, 'login': null}", "{'size': 4, 'login': {}}"},
    {"{'size': '5_000', 'wait': '1h', 'strict': 'Yes'}",
     "{'size': 5000, 'wait': 3600000, 'strict': true, 'login': {}}"},
    {"{'size': 1, 'strict': false, 'key': 'id'}", "{'size': 1, 'strict': false, 'key': ['id'], 'login': {}}"},
    {"{'key': ['a', 7], 'headers': {'n': 1}, 'login': {'user': '007'}}",
     "{'size': 4, 'key': ['a', '7'], 'headers': {'n': '1'}, 'login': {'user': '007'}}"},
};

TEST_EACH(values_are_typed_and_defaults_filled_in, ACCEPTED)
{
    json_auto_t *parsed = parse(row->given, NULL);
    assert_json(parsed, row->expected);
}

static const struct {
    const char *given, *message;
} REFUSED[] = {
    {"[]", "must be a map of settings"},
    {"{'Szie': 1}", "Szie is not a known setting. Did you mean \"size\"?"},
    {"{'login': {'certificate': 1}}", "login.certificate is not a known setting. Known here: user, word"},
    {"{'login': 'me'}", "login must be a map of settings"},
    {"{'login': {'user': ''}}", "login.user must be text that is not empty"},
    {"{'mode': 'slow'}", "mode is \"slow\", but must be one of: fast, safe"},
    {"{'mode': ['fast']}", "mode must be one value, not a list or a map"},
    {"{'size': '0'}", "size is \"0\", but must be a whole number from 1 to 5000"},
    {"{'size': '5001'}", "size is \"5001\", but must be a whole number from 1 to 5000"},
    {"{'size': [1]}", "size must be a whole number"},
    {"{'wait': 30}", "wait must be a duration with its unit, such as 500ms, 30s, 10m, 1h or 30d"},
    {"{'wait': '61m'}", "wait is 61m, but must be from 100ms to 1h"},
    {"{'strict': 'maybe'}", "strict must be true or false"},
    {"{'key': ['id', 'id']}", "key must be a name, or a list of different names"},
    {"{'headers': {'a': {}}}", "headers.a must be one value. Put it in quotes if it has braces or brackets"},
    {"{'extra': []}", "extra must be a map of names to values"},
};

TEST_EACH(a_wrong_value_is_refused_by_name, REFUSED)
{
    g_autoptr(GError) error = NULL;
    ck_assert(!parse(row->given, &error));
    assert_error(error, ERROR_CONFIG, row->message);
}

TEST(identity_has_only_marked_values_and_no_empty_group)
{
    json_auto_t *with_user = parse("{'key': 'id', 'login': {'user': 'me', 'word': 'CANARY'}}", NULL);
    json_auto_t *without = parse("{'login': {'word': 'CANARY'}}", NULL);
    json_auto_t *some = settings_identity(SETTING_TABLES(TABLE), with_user);
    json_auto_t *none = settings_identity(SETTING_TABLES(TABLE), without);
    assert_json(some, "{'key': ['id'], 'login': {'user': 'me'}}");
    assert_json(none, "{}");
}

static const struct {
    const char *given, *secrets;
} SECRETS[] = {
    {"{'login': {'user': 'me', 'word': 'CANARY'}}", "['CANARY']"},
    {"{'login': {'word': 'CAN${ARY'}}", "['CAN${ARY']"},
    {"{'headers': {'Accept': 'text/csv', 'Authorization': 'Token CANARY'}}", "['Token CANARY', 'CANARY']"},
    {"{'headers': {'Page-Token': '${page}'}}", "[]"},
};

TEST_EACH(secrets_are_found_by_mark_or_by_name, SECRETS)
{
    json_auto_t *parsed = parse(row->given, NULL);
    json_auto_t *secrets = json_array();
    settings_collect_secrets(SETTING_TABLES(TABLE), parsed, secrets);
    assert_json(secrets, row->secrets);
}
