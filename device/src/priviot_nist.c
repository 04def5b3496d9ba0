/* Seals with any implementation that has NIST's crypto_aead_encrypt signature. */
#include "priviot_internal.h"

/* Sparkle's is the longest. */
enum { NONCE_BYTES_MAX = 32 };

priviot_status priviot_nist_step(priviot_job *job, uint8_t rounds) {
    (void)rounds;
    /* The signature does not promise that input and output may overlap. */
    bool in_place = job->in == job->out;
    if (in_place && job->bytes_left > PRIVIOT_NIST_IN_PLACE_BYTES_MAX) {
        return PRIVIOT_TOO_LONG;
    }
    /* An implementation writes its whole tag, and only these ciphers have a shorter one. */
    uint8_t id = job->cipher->id;
    bool short_tag =
        id == PRIVIOT_ID_ELEPHANT || id == PRIVIOT_ID_GRAIN_128AEAD || id == PRIVIOT_ID_TINYJAMBU;
    uint8_t tag_bytes = short_tag ? 8 : PRIVIOT_TAG_BYTES_MAX;
    if (job->tag_bytes && job->tag_bytes != tag_bytes) {
        return PRIVIOT_WRONG_CIPHER;
    }

    uint8_t nonce[NONCE_BYTES_MAX], sealed[PRIVIOT_NIST_IN_PLACE_BYTES_MAX + PRIVIOT_TAG_BYTES_MAX];
    priviot_wipe(nonce, sizeof nonce);
    priviot_copy(nonce, job->state.bytes + JOB_NONCE, PRIVIOT_HEADER_BYTES);
    unsigned long long sealed_bytes = 0;
    const priviot_nist_cipher *cipher = (const priviot_nist_cipher *)job->cipher;
    bool worked = cipher->encrypt(in_place ? sealed : job->out, &sealed_bytes, job->in,
                                  job->bytes_left, nonce, 0, NULL, nonce, job->key.bytes) == 0 &&
                  sealed_bytes == (uint32_t)job->bytes_left + tag_bytes;
    if (worked && in_place) {
        priviot_copy(job->out, sealed, (uint8_t)(job->bytes_left + job->tag_bytes));
    }
    priviot_wipe(sealed, sizeof sealed);
    return worked ? PRIVIOT_OK : PRIVIOT_CIPHER_FAILED;
}
