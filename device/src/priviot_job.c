/* One encryption, run in steps by whichever cipher the device has. */
#include "priviot_internal.h"

void priviot_job_start(priviot_job *job, const priviot_cipher *cipher, const priviot_key *key,
                       const uint8_t header[PRIVIOT_HEADER_BYTES]) {
    job->cipher = cipher;
    job->stage = 0;
    job->rounds_left = 0;
    job->key = *key;
    priviot_wipe_words(job->state.words + WORDS(JOB_NONCE + 8), WORDS(8));
    priviot_copy(job->state.bytes + JOB_NONCE, header, PRIVIOT_HEADER_BYTES);
}

priviot_status priviot_seal_step(priviot_job *job, uint8_t rounds) {
    if (!job->cipher) {
        return PRIVIOT_CIPHER_FAILED;
    }
    priviot_status status = job->cipher->step(job, rounds);
    if (status != PRIVIOT_AGAIN) {
        job->cipher = NULL;
        priviot_wipe_words(job->key.words, WORDS(sizeof job->key));
        priviot_wipe_words(job->state.words, WORDS(sizeof job->state));
    }
    return status;
}

priviot_status priviot_job_finish(priviot_job *job) {
    priviot_status status;
    do {
        status = priviot_seal_step(job, UINT8_MAX);
    } while (status == PRIVIOT_AGAIN);
    return status;
}
