#include "common/base/secret.h"

#include <sodium.h>

#include "common/base/json.h"

enum {
    NONCE_BYTES = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
    TAG_BYTES = crypto_aead_xchacha20poly1305_ietf_ABYTES,
};

char *secret_generate(void)
{
    uint8_t bytes[SECRET_KEY_BYTES];
    char text[SECRET_KEY_BYTES * 2 + 1];
    randombytes_buf(bytes, sizeof bytes);
    return g_strdup(sodium_bin2hex(text, sizeof text, bytes, sizeof bytes));
}

char **secret_split(const char *list)
{
    char **secrets = g_strsplit(list, ",", -1);
    for (char **secret = secrets; *secret; secret++)
        g_strstrip(*secret);
    return secrets;
}

void secret_derive(const char *secret, const char *purpose, uint8_t key[SECRET_KEY_BYTES])
{
    g_autofree char *input = g_strdup_printf("tidemark %s\n%s", purpose, secret);
    crypto_generichash(key, SECRET_KEY_BYTES, (const uint8_t *)input, strlen(input), NULL, 0);
}

bool secret_equal(const char *a, const char *b)
{
    uint8_t first[SECRET_KEY_BYTES], second[SECRET_KEY_BYTES];
    secret_derive(a, "compare", first);
    secret_derive(b, "compare", second);
    return sodium_memcmp(first, second, SECRET_KEY_BYTES) == 0;
}

char *secret_seal(const char *secret, const char *label, const json_t *value)
{
    uint8_t key[SECRET_KEY_BYTES];
    secret_derive(secret, "seal", key);
    g_autofree char *plain = json_format(value);
    size_t size = NONCE_BYTES + strlen(plain) + TAG_BYTES;
    g_autofree uint8_t *box = g_malloc(size);
    randombytes_buf(box, NONCE_BYTES);
    crypto_aead_xchacha20poly1305_ietf_encrypt(box + NONCE_BYTES, NULL, (const uint8_t *)plain, strlen(plain),
                                               (const uint8_t *)label, strlen(label), NULL, box, key);
    return g_base64_encode(box, size);
}

json_t *secret_open(const char *secret, const char *label, const char *sealed, GError **error)
{
    uint8_t key[SECRET_KEY_BYTES];
    secret_derive(secret, "seal", key);
    size_t size;
    g_autofree uint8_t *box = g_base64_decode(sealed, &size);
    g_autofree uint8_t *plain = g_malloc(size);
    if (size < NONCE_BYTES + TAG_BYTES ||
        crypto_aead_xchacha20poly1305_ietf_decrypt(plain, NULL, NULL, box + NONCE_BYTES, size - NONCE_BYTES,
                                                   (const uint8_t *)label, strlen(label), box, key) != 0) {
        error_set(error, ERROR_CONFIG,
                  "the settings of %s were stored under another TIDEMARK_SECRET_KEY. "
                  "Set that key, or apply the file again",
                  label);
        return NULL;
    }
    return json_parse((const char *)plain, size - NONCE_BYTES - TAG_BYTES, error);
}

char *secret_digest(const char *secret, const json_t *value)
{
    uint8_t key[SECRET_KEY_BYTES];
    secret_derive(secret, "digest", key);
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, key, sizeof key, text, -1);
}
