#include "worker/format/mask/masker.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "worker/format/mask/spelling.h"

enum { HEX_LENGTH = 2 * SHA256_DIGEST_LENGTH };

static const char HEX_DIGITS[] = "0123456789abcdef";

struct Masker {
    EVP_MAC_CTX *hmac; /* with the key set; NULL if there is none */
    char hex[HEX_LENGTH + 1];
};

/* OpenSSL is used for its speed: it has the processor's SHA instructions, and prepares the key only once. */
static EVP_MAC_CTX *make_hmac(const char *key)
{
    EVP_MAC *algorithm = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL);
    EVP_MAC_CTX *hmac = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
    EVP_MAC_free(algorithm);

    char digest_name[] = OSSL_DIGEST_NAME_SHA2_256;
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest_name, 0),
                               OSSL_PARAM_construct_end()};
    if (!hmac || !EVP_MAC_init(hmac, (const uint8_t *)key, strlen(key), parameters))
        g_error("OpenSSL does not provide HMAC-SHA-256");
    return hmac;
}

Masker *masker_new(const char *key)
{
    Masker *masker = g_new0(Masker, 1);
    if (key)
        masker->hmac = make_hmac(key);
    return masker;
}

void masker_free(Masker *masker)
{
    EVP_MAC_CTX_free(masker->hmac);
    g_free(masker);
}

const char *masker_apply(Masker *masker, MaskMethod method, const char *text, size_t size)
{
    if (method != MASK_HASH)
        return MASK_REDACTED;

    /* Starting with no key uses the last one again. */
    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (!EVP_MAC_init(masker->hmac, NULL, 0, NULL) || !EVP_MAC_update(masker->hmac, (const uint8_t *)text, size) ||
        !EVP_MAC_final(masker->hmac, digest, NULL, sizeof digest))
        g_error("OpenSSL could not compute an HMAC");

    for (size_t i = 0; i < sizeof digest; i++) {
        masker->hex[2 * i] = HEX_DIGITS[digest[i] >> 4];
        masker->hex[2 * i + 1] = HEX_DIGITS[digest[i] & 0xF];
    }
    return masker->hex;
}

const char *masker_apply_to_number(Masker *masker, MaskMethod method, const char *number)
{
    g_autoptr(GString) text = g_string_new(number);
    spelling_normalize((SpellingType){COPY_NUMERIC}, text);
    return masker_apply(masker, method, text->str, text->len);
}

bool masker_could_have_made(const char *text)
{
    if (strcmp(text, MASK_REDACTED) == 0)
        return true;
    return strlen(text) == HEX_LENGTH && strspn(text, HEX_DIGITS) == HEX_LENGTH;
}
