#include "common/base/redact.h"

#include "tests/unit/unit.h"

static const struct {
    const char *secret, *text, *expected;
} ECHOES[] = {
    {"CANARY", "CANARY, CANARYCANARY, CANAR", "***, ******, CANAR"},
    {"abc", "abc is too short to hide", "abc is too short to hide"},
    /* In an address. */
    {"CANARY+a/b", "?key=CANARY%2Ba%2fb&n=1", "?key=***&n=1"},
    {"CANARY+a/b", "?key=CANARY a/b", "?key=***"},
    {"two words", "two+words two%20words", "*** ***"},
    {"50%25off", "50%25off 50%2525off", "*** ***"},
    {"caf\u00e9", "caf%C3%A9", "***"},
    {"CANARY", "CANAR%5", "CANAR%5"},
    {"12:CANARY", "12%3aCANARY 12%253ACANARY 12%2541CANARY", "*** *** 12%2541CANARY"},
    {"12%3ACANARY%2D", "12:CANARY- 12%3aCANARY- 12%3ACANARY%2D", "*** *** ***"},
    /* An address. */
    {"https://example.com/hooks/CANARY/?a=b", "Cannot POST /hooks/CANARY", "Cannot POST ***"},
    {"https://example.com/v1/CANARY7fQ2xw9Z", "no CANARY7fQ2xw9Z in /v1", "no *** in /v1"},
    /* In JSON. */
    {"a/b\"c\\d", "{\"key\": \"a\\/b\\\"c\\\\d\"}", "{\"key\": \"***\"}"},
    {"CANARY+a&b", "CANARY\\u002Ba\\u0026b", "***"},
    {"caf\u00e9", "caf\\u00e9", "***"},
    {"two\nlines", "two\\nlines", "***"},
    {"CANARY", "CANAR\\", "CANAR\\"},
};

TEST_EACH(a_secret_is_hidden_however_it_is_spelled, ECHOES)
{
    redact_add(row->secret);
    assert_made(redact(row->text), row->expected);
}

TEST(a_secret_that_begins_with_another_is_hidden_whole)
{
    json_auto_t *secrets = json_of("['CANARY', 'CANARY-and-more', null]");
    redact_add_all(secrets);
    assert_made(redact("CANARY-and-more CANARY-and"), "*** ***-and");
}

TEST(an_error_leaves_the_process_redacted_and_keeps_its_class)
{
    redact_add("CANARY");
    g_autoptr(GError) error = NULL;
    error_set(&error, ERROR_AUTH, "CANARY was refused \xff");
    error_add_context(&error, "reading with %s", "CANARY");
    json_auto_t *sent = error_to_json(error);
    g_autoptr(GError) received = error_from_json(sent);
    assert_error(received, ERROR_AUTH, "reading with ***: *** was refused \ufffd");
}

static const struct {
    const char *name;
    bool is_sensitive;
} NAMES[] = {{"X-Api-Key", true}, {"PGPASSWORD", true}, {"access_token", true}, {"Accept", false}, {"limit", false}};

TEST_EACH(credentials_are_known_by_their_names, NAMES)
{
    ck_assert_int_eq(redact_name_is_sensitive(row->name), row->is_sensitive);
}

static const struct {
    const char *address, *tokens;
} PATHS[] = {
    {"https://example.com/bot123456:AAH-dqTcvCH1vGWJxfSe/getUpdates",
     "['bot123456:AAH-dqTcvCH1vGWJxfSe', 'AAH-dqTcvCH1vGWJxfSe']"},
    {"https://example.com/services/T0123/B0456/XXXXXXXXXXXXXXXXXXXXXXXX", "['XXXXXXXXXXXXXXXXXXXXXXXX']"},
    {"rest/1/%6b3j9x0qp2m7w%2F1/${parent.id}", "['k3j9x0qp2m7w/1']"},
    {"/ping/5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278?k3j9x0qp2m7w", "['5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278']"},
    {"https://k3j9x0qp2m7w.example.com", "[]"},
    {"/v1beta1/conversations.history/getUserProfileById/2024-01-31-export.JSON/page${parent.k3j9x0qp2m7w}", "[]"},
};

TEST_EACH(a_token_in_a_path_is_told_from_words, PATHS)
{
    json_auto_t *tokens = json_array();
    redact_list_path_tokens(row->address, tokens);
    assert_json(tokens, row->tokens);
}
