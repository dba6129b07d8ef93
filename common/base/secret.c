/* A sealed value is the base64 of a "box", which has three parts:
 *
 *     a random nonce | the value's JSON, encrypted with XChaCha20-Poly1305 | the tag that authenticates it
 *
 * The label is authenticated too, but is not in the box. Boxes and digests are stored, so neither this layout nor the
 * way that keys are derived may change. */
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
    randombytes_buf(bytes, sizeof bytes);

    char hex[SECRET_KEY_BYTES * 2 + 1];
    sodium_bin2hex(hex, sizeof hex, bytes, sizeof bytes);
    return g_strdup(hex);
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
    /* A comparison in constant time needs two values of one length, so it is their hashes that are compared. */
    uint8_t a_hash[SECRET_KEY_BYTES];
    uint8_t b_hash[SECRET_KEY_BYTES];
    secret_derive(a, "compare", a_hash);
    secret_derive(b, "compare", b_hash);
    return sodium_memcmp(a_hash, b_hash, SECRET_KEY_BYTES) == 0;
}

char *secret_seal(const char *secret, const char *label, const json_t *value)
{
    uint8_t key[SECRET_KEY_BYTES];
    secret_derive(secret, "seal", key);

    g_autofree char *plain = json_format(value);
    size_t plain_size = strlen(plain);
    size_t box_size = NONCE_BYTES + plain_size + TAG_BYTES;
    g_autofree uint8_t *box = g_malloc(box_size);
    uint8_t *nonce = box;
    uint8_t *encrypted = box + NONCE_BYTES;

    randombytes_buf(nonce, NONCE_BYTES);
    crypto_aead_xchacha20poly1305_ietf_encrypt(encrypted, NULL, (const uint8_t *)plain, plain_size,
                                               (const uint8_t *)label, strlen(label), NULL, nonce, key);
    return g_base64_encode(box, box_size);
}

/* Decrypts a box into `plain`, which must have room for it. Returns false unless the box was sealed under this secret
 * and this label, and is unaltered. */
static bool decrypt_box(const char *secret, const char *label, const uint8_t *box, size_t box_size, uint8_t *plain)
{
    if (box_size < NONCE_BYTES + TAG_BYTES)
        return false;

    uint8_t key[SECRET_KEY_BYTES];
    secret_derive(secret, "seal", key);

    const uint8_t *nonce = box;
    const uint8_t *encrypted = box + NONCE_BYTES;
    int status = crypto_aead_xchacha20poly1305_ietf_decrypt(plain, NULL, NULL, encrypted, box_size - NONCE_BYTES,
                                                            (const uint8_t *)label, strlen(label), nonce, key);
    return status == 0;
}

json_t *secret_open(const char *secret, const char *label, const char *sealed, GError **error)
{
    size_t box_size;
    g_autofree uint8_t *box = g_base64_decode(sealed, &box_size);

    g_autofree uint8_t *plain = g_malloc(box_size);
    if (!decrypt_box(secret, label, box, box_size, plain)) {
        error_set(error, ERROR_CONFIG,
                  "the settings of %s were stored under another TIDEMARK_SECRET_KEY. "
                  "Set that key, or apply the file again",
                  label);
        return NULL;
    }

    size_t plain_size = box_size - NONCE_BYTES - TAG_BYTES;
    return json_parse((const char *)plain, plain_size, error);
}

char *secret_digest(const char *secret, const json_t *value)
{
    uint8_t key[SECRET_KEY_BYTES];
    secret_derive(secret, "digest", key);

    /* The keys are sorted, so that settings that were only reordered count as unchanged. */
    g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    return g_compute_hmac_for_string(G_CHECKSUM_SHA256, key, sizeof key, text, -1);
}
