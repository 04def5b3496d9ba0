/* CCM (NIST SP 800-38C) with a 13-byte nonce and no associated data, one block a step. */
#include "priviot_internal.h"

enum { BLOCK_BYTES = 16, NONCE_BYTES = 13, LENGTH_FIELD_FLAG = 1 };
/* The state holds the running MAC at 0, then the block counter. */
enum { COUNTER = BLOCK_BYTES };
enum { STAGE_FIRST_BLOCK, STAGE_AUTHENTICATE, STAGE_ENCRYPT };

static bool encrypt(const priviot_job *job, uint8_t *block) {
    return ((const priviot_aes_cipher *)job->cipher)->encrypt(job->key.bytes, block);
}

static void format_block(const priviot_job *job, uint8_t *block, uint8_t flags, uint16_t number) {
    block[0] = flags | LENGTH_FIELD_FLAG;
    priviot_copy(block + 1, job->state.bytes + JOB_NONCE, NONCE_BYTES);
    block[14] = (uint8_t)(number >> 8);
    block[15] = (uint8_t)number;
}

/* Writes `in`, plus the key stream's block of this number, to the job's output. */
static bool emit(priviot_job *job, const uint8_t *in, uint8_t count, uint16_t number) {
    uint8_t stream[BLOCK_BYTES];
    format_block(job, stream, 0, number);
    bool encrypted = encrypt(job, stream);
    for (uint8_t i = 0; encrypted && i < count; i++) {
        *job->out++ = in[i] ^ stream[i];
    }
    priviot_wipe(stream, sizeof stream);
    return encrypted;
}

priviot_status priviot_ccm_step(priviot_job *job, uint8_t rounds) {
    (void)rounds;
    uint8_t *mac = job->state.bytes, *counter = job->state.bytes + COUNTER;
    uint8_t count = job->bytes_left < BLOCK_BYTES ? (uint8_t)job->bytes_left : BLOCK_BYTES;
    bool worked;
    if (job->stage == STAGE_FIRST_BLOCK) {
        counter[0] = counter[1] = 0;
        format_block(job, mac, (uint8_t)((job->tag_bytes / 2 + 7) % 8 * 8), job->bytes_left);
        worked = !job->tag_bytes || encrypt(job, mac);
        job->stage = STAGE_AUTHENTICATE;
    } else if (!count) {
        worked = !job->tag_bytes || emit(job, mac, job->tag_bytes, 0);
        return worked ? PRIVIOT_OK : PRIVIOT_CIPHER_FAILED;
    } else if (job->stage == STAGE_AUTHENTICATE && job->tag_bytes) {
        for (uint8_t i = 0; i < count; i++) {
            mac[i] ^= job->in[i];
        }
        worked = encrypt(job, mac);
        job->stage = STAGE_ENCRYPT;
    } else {
        priviot_increment(counter, 2);
        worked = emit(job, job->in, count, (uint16_t)((unsigned)counter[0] << 8 | counter[1]));
        job->in += count;
        job->bytes_left = (uint16_t)(job->bytes_left - count);
        job->stage = STAGE_AUTHENTICATE;
    }
    return worked ? PRIVIOT_AGAIN : PRIVIOT_CIPHER_FAILED;
}
