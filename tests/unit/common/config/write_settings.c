#include "common/config/write_settings.h"

#include "tests/unit/unit.h"

static const struct {
    const char *before;
    const char *after;
    bool is_same;
} ADDRESSES[] = {
    {"https://a.example/v1", "https://a.example/v1/", true},
    {"https://me:old@a.example/v1", "https://you:new@a.example/v1", true},
    {"https://a.example/?api_key=old&shop=1", "https://a.example/?api_key=new&shop=1", true},
    {"Driver=x;Server=a;UID=me;PWD={o;}}ld}", "Driver=y;Server=a;PWD=new;UID=you;", true},
    {"https://a.example/v1", "https://b.example/v1", false},
    {"https://a.example/shop1", "https://a.example/shop2", false},
    {"https://a.example/?api_key=old&shop=1", "https://a.example/?api_key=old&shop=2", false},
    {"Server=a;PWD=x;Database=one", "Server=a;PWD=x;Database=two", false},
    {"one:9092", "one:9093", false},
};

TEST_EACH(an_address_is_known_by_all_but_its_credentials, ADDRESSES)
{
    static const Setting NO_SETTINGS[] = {{}};
    ConnectorSpec spec = {.connection_settings = NO_SETTINGS};
    json_auto_t *before = json_pack("{ss}", "url", row->before);
    json_auto_t *after = json_pack("{ss}", "url", row->after);

    g_autofree char *hash_before = write_settings_hash_address(&spec, before);
    g_autofree char *hash_after = write_settings_hash_address(&spec, after);
    ck_assert_int_eq(strcmp(hash_before, hash_after) == 0, row->is_same);
}
