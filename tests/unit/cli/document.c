#include "cli/document.h"

#include <unistd.h>

#include "tests/unit/unit.h"

#define OPEN_20 "[[[[[[[[[[[[[[[[[[[["
#define CLOSE_20 "]]]]]]]]]]]]]]]]]]]]"

/* Loads from a folder of its own, so that every message begins with "t.yaml". */
static Document *load(const char *text, GError **error)
{
    g_autofree char *home = g_get_current_dir();
    g_autofree char *folder = g_dir_make_tmp("tidemark-unit-XXXXXX", NULL);
    ck_assert(folder && chdir(folder) == 0);
    ck_assert(!text || g_file_set_contents_full("t.yaml", text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    Document *document = document_load("t.yaml", NULL, error);
    unlink("t.yaml");
    ck_assert(chdir(home) == 0 && rmdir(folder) == 0);
    return document;
}

static const struct {
    const char *yaml, *json;
} ACCEPTED[] = {
    /* Scalars stay text, unless JSON spells them just so. */
    {"a: [no, 007, 1e3, 2024-01-01, 1:30, 1.50, -0, True, '1']",
     "{'a': ['no', '007', '1e3', '2024-01-01', '1:30', '1.50', '-0', 'True', '1']}"},
    {"a: [-12, 0.1, true, 18446744073709551617]", "{'a': [-12, 0.1, true, '18446744073709551617']}"},
    {"a:\nb: ~\nc: null\nd: 'null'\ne: ''", "{'a': null, 'b': null, 'c': null, 'd': 'null', 'e': ''}"},
    /* As editors save files. */
    {"\ufeffa: 1\n", "{'a': 1}"},
    {"a:\r\n  b: |\r\n    x\r\n    y\r\n", "{'a': {'b': 'x\\ny\\n'}}"},
    {"---\na:\t1\n---\n", "{'a': 1}"},
    /* Anchors and merge keys. */
    {"a: &x [1]\nb: *x", "{'a': [1], 'b': [1]}"},
    {"a: &x {p: 1, q: 1}\nb: {p: 2, <<: *x}", "{'a': {'p': 1, 'q': 1}, 'b': {'p': 2, 'q': 1}}"},
    {"a: {<<: [{p: 1}, {p: 2, q: 2}]}", "{'a': {'p': 1, 'q': 2}}"},
    /* A variable is neither read as YAML nor filled in again. */
    {"a: x${env.UNIT_TEXT}y${page}", "{'a': 'x[${env.UNIT_EMPTY}: #y${page}'}"},
    {"a: ${env.UNIT_EMPTY}", "{'a': ''}"},
};

TEST_EACH(yaml_becomes_json, ACCEPTED)
{
    g_setenv("UNIT_TEXT", "[${env.UNIT_EMPTY}: #", true);
    g_setenv("UNIT_EMPTY", "", true);
    g_autoptr(GError) error = NULL;
    g_autoptr(Document) document = load(row->yaml, &error);
    assert_no_error(error);
    assert_json(document->root, row->json);
}

static const struct {
    const char *yaml, *message;
} REFUSED[] = {
    {NULL, "cannot read t.yaml: No such file or directory. Write one with tidemark init, or name one with -f"},
    {"# nothing\n", "t.yaml:1: the file is empty. Try tidemark init"},
    {"- a", "t.yaml:1: the file must be one map, of connections and collections"},
    {"a: 1\n---\nb: 2", "t.yaml:2: the file must be one map, of connections and collections"},
    {"a:\r\n  b: 1\r\n  b:\r\n", "t.yaml:3: a.b is already set on line 2. Remove one of the two"},
    {"a:\n\tb: 1", "t.yaml:2: found character that cannot start any token while scanning for the next token from "
                   "line 2. Indent with spaces, not tabs"},
    {"a: {b: ${page}}", "t.yaml:1: did not find expected ',' or '}' while parsing a flow mapping from line 1. Put a "
                        "value with ${...} in quotes"},
    {"a: 1\nb: caf\xe9\nc: 1\n", "t.yaml:2: invalid trailing UTF-8 octet. Save the file as UTF-8"},
    {"a:\n\u00a0\u00a0b: 1", "t.yaml:2: the line has a no-break space. Type a plain one"},
    {"x:\n  a:\u00a0b\n  c: 1",
     "t.yaml:3: mapping values are not allowed in this context. This line or the one before has a "
     "no-break space. Type a plain one"},
    {"```yaml\na: 1\n```", "t.yaml:1: found character that cannot start any token while scanning for the next token "
                           "from line 1. Remove the lines of Markdown's code fence"},
    {"a: \u201cb\u201d", "t.yaml:1: a value is in typographic quotes. Type plain ones: \""},
    {"a: \"b\\0c\"", "t.yaml:1: a value has a NUL character in it"},
    {"a: {{b}}", "t.yaml:1: a key must be a name. Put a value with braces in quotes"},
    {"a: &x [*x]", "t.yaml:1: *x refers to no finished &x above it. Put a glob in quotes"},
    {"a: {<<: b}", "t.yaml:1: << must be given a map, or a list of maps"},
    {"a: 1\nb: ${env.UNIT_UNSET}", "t.yaml:2: the variable UNIT_UNSET is not set. Export it where this command runs"},
    {"a: ${env.UNIT_LATIN}", "t.yaml:1: the variable UNIT_LATIN is not UTF-8. Export it where this command runs"},
    {"a: ${env.HOME", "t.yaml:1: ${env. has no closing brace"},
    {"a: " OPEN_20 OPEN_20 CLOSE_20 CLOSE_20, "t.yaml:1: the file is nested more than 32 deep"},
    {"a: &x " OPEN_20 CLOSE_20 "\nb: " OPEN_20 "*x" CLOSE_20, "t.yaml:2: the file is nested more than 32 deep"},
};

TEST_EACH(a_wrong_file_is_refused_with_its_line, REFUSED)
{
    g_setenv("UNIT_LATIN", "caf\xe9", true);
    g_autoptr(GError) error = NULL;
    g_autoptr(Document) document = load(row->yaml, &error);
    assert_error(error, ERROR_CONFIG, row->message);
    ck_assert(!document);
}

TEST(a_key_is_not_cut_at_a_nul)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Document) document = load("\"a\\0b\": 1", &error);
    ck_assert_msg(!document && error_is(error, ERROR_CONFIG), "the key was accepted");
}

TEST(aliases_count_at_their_expanded_size)
{
    g_autoptr(GString) text = g_string_new("a0: &a0 0123456789\n");
    for (int i = 0; i < 30; i++)
        g_string_append_printf(text, "a%d: &a%d [*a%d, *a%d, *a%d, *a%d]\n", i + 1, i + 1, i, i, i, i);
    g_autoptr(GError) error = NULL;
    ck_assert(!load(text->str, &error));
    assert_error(error, ERROR_CONFIG, "t.yaml:11: the file expands to more than 6 MiB");
}

TEST(a_huge_file_is_refused)
{
    g_autofree char *text = g_strnfill((4 << 20) + 1, '#');
    g_autoptr(GError) error = NULL;
    ck_assert(!load(text, &error));
    assert_error(error, ERROR_CONFIG, "t.yaml is over the limit of 4 MiB");
}

TEST(a_variable_is_secret_by_its_name_or_by_being_sent)
{
    g_setenv("UNIT_TOKEN", "named", true);
    g_setenv("UNIT_ACCOUNT", "sent", true);
    g_setenv("UNIT_SCHEMA", "plain", true);
    g_autoptr(Document) document = load("a: ${env.UNIT_TOKEN} ${env.UNIT_TOKEN} ${env.UNIT_SCHEMA}\n"
                                        "b: {request: {query: {id: '${env.UNIT_ACCOUNT}'}}}",
                                        NULL);
    assert_json(document->secrets, "['named', 'sent']");
}

static const struct {
    const char *setting;
    int line;
} LINES[] = {
    {"collections.a.b.source", 6},     {"collections.a.b.timeout", 7}, {"collections.a.b.retries", 2},
    {"collections.a.b.into.table", 5}, {"connections.api", 0},
};

TEST_EACH(a_setting_has_its_own_line_or_the_nearest, LINES)
{
    g_autoptr(Document) document = load("defaults:\n"
                                        "  retries: 1\n"
                                        "  timeout: 1m\n"
                                        "collections:\n"
                                        "  a.b:\n"
                                        "    source: api\n"
                                        "    timeout: 2m\n",
                                        NULL);
    ck_assert_int_eq(document_line(document, row->setting), row->line);
}
