#include "common/base/secret.h"

#include "tests/unit/unit.h"

static const char KEY[] = "a key of sixteen or more";
static const char VALUE[] = "{'password': 'CANARY'}";

static char *seal(void)
{
    json_auto_t *value = json_of(VALUE);
    return secret_seal(KEY, "shop", value);
}

static bool opens(const uint8_t *box, size_t size)
{
    g_autofree char *sealed = g_base64_encode(box, size);
    json_auto_t *value = secret_open(KEY, "shop", sealed, NULL);
    return value != NULL;
}

TEST(a_sealed_value_opens_and_is_never_sealed_the_same_twice)
{
    g_autofree char *first = seal();
    g_autofree char *second = seal();
    json_auto_t *opened = secret_open(KEY, "shop", first, NULL);
    assert_json(opened, VALUE);
    ck_assert_str_ne(first, second);

    size_t size;
    g_autofree uint8_t *box = g_base64_decode(first, &size);
    ck_assert(!memmem(box, size, "CANARY", strlen("CANARY")));
}

static const struct {
    const char *key, *label;
} STRANGERS[] = {{"another key of sixteen", "shop"}, {KEY, "bank"}};

TEST_EACH(another_key_or_label_does_not_open_it, STRANGERS)
{
    g_autofree char *sealed = seal();
    g_autoptr(GError) error = NULL;
    ck_assert(!secret_open(row->key, row->label, sealed, &error));
    g_autofree char *message = g_strdup_printf(
        "the settings of %s were stored under another TIDEMARK_SECRET_KEY. Set that key, or apply the file again",
        row->label);
    assert_error(error, ERROR_CONFIG, message);
}

TEST(any_changed_byte_and_any_cut_is_noticed)
{
    g_autofree char *sealed = seal();
    size_t size;
    g_autofree uint8_t *box = g_base64_decode(sealed, &size);
    for (size_t i = 0; i < size; i++) {
        ck_assert_msg(!opens(box, i), "it opens when cut to %zu bytes", i);
        box[i] ^= 1;
        ck_assert_msg(!opens(box, size), "it opens with byte %zu changed", i);
        box[i] ^= 1;
    }
    ck_assert(opens(box, size));
}

static const struct {
    const char *key, *value;
    bool is_same;
} DIGESTS[] = {
    {KEY, "{'b': 2, 'a': 1}", true},
    {KEY, "{'a': 1, 'b': 3}", false},
    {"another key of sixteen", "{'a': 1, 'b': 2}", false},
};

TEST_EACH(a_digest_depends_on_key_and_value_but_not_on_order, DIGESTS)
{
    json_auto_t *value = json_of("{'a': 1, 'b': 2}");
    json_auto_t *other = json_of(row->value);
    g_autofree char *first = secret_digest(KEY, value);
    g_autofree char *second = secret_digest(row->key, other);
    ck_assert_int_eq(strcmp(first, second) == 0, row->is_same);
}

TEST(each_purpose_has_its_own_key)
{
    uint8_t first[SECRET_KEY_BYTES], second[SECRET_KEY_BYTES];
    secret_derive(KEY, "seal", first);
    secret_derive(KEY, "digest", second);
    ck_assert(memcmp(first, second, SECRET_KEY_BYTES) != 0);
}

TEST(a_generated_secret_equals_only_itself)
{
    g_autofree char *first = secret_generate();
    g_autofree char *second = secret_generate();
    g_autofree char *beginning = g_strndup(first, 63);
    ck_assert_uint_eq(strlen(first), 64);
    ck_assert(secret_equal(first, first));
    ck_assert(!secret_equal(first, second));
    ck_assert(!secret_equal(first, beginning));
}
