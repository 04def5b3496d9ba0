/* Ascon-AEAD128 (NIST SP 800-232) with no associated data. The state is little-endian bytes. */
#include "priviot_internal.h"

enum { RATE_BYTES = 16, OUTER_ROUNDS = 12, INNER_ROUNDS = 8, CONSTANT_AFTER_LAST = 0x3c };
enum { STAGE_LOAD, STAGE_KEY, STAGE_MESSAGE, STAGE_TAG };

static void add_key(priviot_job *job, uint8_t first_word) {
    priviot_word *word = job->state.words + first_word;
    const priviot_word *key = job->key.words, *end = key + WORDS(PRIVIOT_KEY_BYTES);
    do {
        *word++ ^= *key++;
#ifndef __AVR__
        /* Unrolling pays only where every pointer takes an offset. */
        *word++ ^= *key++;
#endif
    } while (key != end);
}

static void load(priviot_job *job) {
    uint8_t *state = job->state.bytes;
    priviot_wipe_words(job->state.words, WORDS(JOB_NONCE));
    /* The initial value, 0x00001000808c0001. */
    state[0] = 0x01;
    state[2] = 0x8c;
    state[3] = 0x80;
    state[5] = 0x10;
    add_key(job, WORDS(8));
}

/* Returns how many bytes it took. */
static uint8_t encrypt_block(priviot_job *job) {
    uint8_t count = job->bytes_left < RATE_BYTES ? (uint8_t)job->bytes_left : RATE_BYTES;
    const uint8_t *in = job->in;
    uint8_t *out = job->out, *state = job->state.bytes;
    job->in += count;
    job->out += count;
    job->bytes_left = (uint16_t)(job->bytes_left - count);
    FOR_EACH_BYTE(count, NEXT(out) = NEXT(state) ^= NEXT(in))
    return count;
}

/* Does the work between two permutations. False when the job is done. */
static bool advance(priviot_job *job) {
    if (job->stage == STAGE_LOAD) {
        load(job);
        job->rounds_left = OUTER_ROUNDS;
    } else if (job->stage == STAGE_KEY) {
        add_key(job, WORDS(24));
        job->state.bytes[39] ^= 0x80;
    } else if (job->stage == STAGE_MESSAGE) {
        uint8_t count = encrypt_block(job);
        if (count == RATE_BYTES) {
            job->rounds_left = INNER_ROUNDS;
            return job->bytes_left || job->tag_bytes;
        }
        job->state.bytes[count] ^= 0x01;
        add_key(job, WORDS(16));
        job->rounds_left = OUTER_ROUNDS;
    } else {
        add_key(job, WORDS(24));
        priviot_copy(job->out, job->state.bytes + 24, job->tag_bytes);
        return false;
    }
    job->stage++;
    return true;
}

static priviot_status step(priviot_job *job, uint8_t rounds) {
    if (!job->rounds_left && !advance(job)) {
        return PRIVIOT_OK;
    }
    uint8_t before = job->rounds_left;
    if (before) {
        uint8_t after = rounds >= before ? 0 : (uint8_t)(before - (rounds ? rounds : 1));
        job->rounds_left = after;
        priviot_ascon_permute(job->state.words, (uint8_t)(CONSTANT_AFTER_LAST + 15 * before),
                              (uint8_t)(CONSTANT_AFTER_LAST + 15 * after));
    }
    return PRIVIOT_AGAIN;
}

const priviot_cipher priviot_ascon = {step, PRIVIOT_ID_ASCON_AEAD128};

#if !defined(PRIVIOT_ASCON_AVR) && !defined(PRIVIOT_ASCON_ARMV6M)
static uint64_t diffuse(uint64_t x, unsigned first, unsigned second) {
    return x ^ (x >> first | x << (64 - first)) ^ (x >> second | x << (64 - second));
}

void priviot_ascon_permute(priviot_word *state, uint8_t first, uint8_t end) {
    uint8_t *bytes = (uint8_t *)state;
    uint64_t x[5] = {0};
    for (uint8_t i = 40; i--;) {
        x[i / 8] = x[i / 8] << 8 | bytes[i];
    }
    for (uint8_t constant = first; constant != end; constant = (uint8_t)(constant - 15)) {
        uint64_t a = x[0] ^ x[4], b = x[1], c = x[2] ^ constant ^ x[1], d = x[3], e = x[4] ^ x[3];
        uint64_t chi0 = a ^ (~b & c), chi2 = c ^ (~d & e), chi4 = e ^ (~a & b);
        x[0] = diffuse(chi0 ^ chi4, 19, 28);
        x[1] = diffuse(b ^ (~c & d) ^ chi0, 61, 39);
        x[2] = diffuse(~chi2, 1, 6);
        x[3] = diffuse(d ^ (~e & a) ^ chi2, 10, 17);
        x[4] = diffuse(chi4, 7, 41);
    }
    for (uint8_t i = 0; i < 40; i++) {
        bytes[i] = (uint8_t)x[i / 8];
        x[i / 8] >>= 8;
    }
    priviot_wipe(x, sizeof x);
}
#endif
