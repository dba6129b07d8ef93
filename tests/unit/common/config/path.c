#include "common/config/path.h"

#include "tests/unit/unit.h"

static const struct {
    const char *text;
    PathRoot root;
    const char *steps;
} PATHS[] = {
    {"body", PATH_BODY, ""},
    {"body.pages[0].next", PATH_BODY, "pages|0|next"},
    {"body[\"@odata.nextLink\"]['a \"b]']", PATH_BODY, "@odata.nextLink|a \"b]"},
    {"header.x-next", PATH_HEADER, "x-next"},
    {"link.next", PATH_LINK, "next"},
    {"last.user.id", PATH_LAST, "user|id"},
};

TEST_EACH(a_path_has_a_root_and_steps, PATHS)
{
    g_autoptr(Path) path = path_parse(row->text, PATH_IN_RESPONSE, "page.next", NULL);
    ck_assert(path && path->root == row->root);
    assert_made(g_strjoinv("|", path->steps), row->steps);
}

static const char *const MALFORMED[] = {"body.",     "body..a",    "body.a b", "body[",      "body[-1]", "body[*]",
                                        "body[\"a]", "body[\"a\"", "header",   "header.a.b", "last"};

TEST_EACH(a_malformed_path_is_refused, MALFORMED)
{
    g_autoptr(GError) error = NULL;
    ck_assert(!path_parse(*row, PATH_IN_RESPONSE, "page.next", &error));
    assert_error(error, ERROR_CONFIG,
                 "page.next is not a valid path. Write it as body.a.b, body[\"a.b\"], header.NAME or link.next");
}

TEST(a_path_with_no_root_is_offered_one)
{
    g_autoptr(GError) error = NULL;
    ck_assert(!path_parse("data.items", PATH_IN_RESPONSE, "records", &error));
    assert_error(error, ERROR_CONFIG,
                 "records must begin with body, header, link or last. Did you mean body.data.items?");
}

TEST(a_path_into_a_record_has_no_root)
{
    g_autoptr(Path) plain = path_parse("body.id", PATH_BARE, "", NULL);
    g_autoptr(Path) quoted = path_parse("[\"@removed\"].reason", PATH_BARE, "", NULL);
    assert_made(g_strjoinv("|", plain->steps), "body|id");
    assert_made(g_strjoinv("|", quoted->steps), "@removed|reason");
}
