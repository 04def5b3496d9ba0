/* Other people's AES behind the library's two cipher hooks. */
#ifndef MBEDTLS_CIPHERS_H
#define MBEDTLS_CIPHERS_H

#include <mbedtls/aes.h>
#include <mbedtls/gcm.h>

#include "priviot.h"

static inline bool outside_aes(const uint8_t key[16], uint8_t block[16]) {
    mbedtls_aes_context aes;
    mbedtls_aes_init(&aes);
    return !mbedtls_aes_setkey_enc(&aes, key, 128) &&
           !mbedtls_aes_crypt_ecb(&aes, MBEDTLS_AES_ENCRYPT, block, block);
}

static inline int outside_gcm(unsigned char *c, unsigned long long *clen, const unsigned char *m,
                              unsigned long long mlen, const unsigned char *ad,
                              unsigned long long adlen, const unsigned char *nsec,
                              const unsigned char *npub, const unsigned char *k) {
    (void)nsec;
    mbedtls_gcm_context gcm;
    mbedtls_gcm_init(&gcm);
    /* Like many implementations, this one is not to be used in place. */
    int failed = c == m || mbedtls_gcm_setkey(&gcm, MBEDTLS_CIPHER_ID_AES, k, 128) ||
                 mbedtls_gcm_crypt_and_tag(&gcm, MBEDTLS_GCM_ENCRYPT, mlen, npub, 12, ad, adlen, m,
                                           c, 16, c + mlen);
    mbedtls_gcm_free(&gcm);
    *clen = mlen + 16;
    return failed;
}

#endif
