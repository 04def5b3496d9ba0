/* Carries out the host's commands, which power/device.py writes. */
#include <stddef.h>

#include "host.h"
#include "priviot_p256.h"

enum { MULTIPLY, PUBLIC_KEY, READ, WRITE, STIR, HAS_TRUE_RANDOM };

typedef union {
    priviot_p256_point point;
    uint32_t words[16];
} point_words;

static void receive(uint32_t *words, size_t count) {
    while (count--) {
        *words++ = HOST_DATA;
    }
}

static void reply(priviot_p256_outcome outcome, const point_words *result) {
    HOST_DATA = outcome;
    for (size_t i = 0; i < 16; i++) {
        HOST_DATA = result->words[i];
    }
}

static void multiply(void) {
    priviot_p256_mode mode = (priviot_p256_mode)HOST_DATA;
    void (*meanwhile)(void) = HOST_DATA ? priviot_p256_noise : NULL;
    uint32_t scalar[8];
    point_words in_out;
    receive(scalar, 8);
    receive(in_out.words, 16);
    HOST_MARK = 0;
    priviot_p256_outcome outcome = priviot_p256_multiply_with(
        &in_out.point, (const uint8_t *)scalar, &in_out.point, mode, meanwhile);
    HOST_MARK = 0;
    reply(outcome, &in_out);
}

static void public_key(void) {
    uint32_t scalar[8];
    point_words out;
    receive(scalar, 8);
    reply(priviot_p256_multiply(&out.point, (const uint8_t *)scalar, &priviot_p256_generator),
          &out);
}

int main(void) {
    for (;;) {
        switch (HOST_DATA) {
        case MULTIPLY:
            multiply();
            break;
        case PUBLIC_KEY:
            public_key();
            break;
        case READ:
            HOST_DATA = *(volatile uint32_t *)HOST_DATA;
            break;
        case WRITE: {
            volatile uint32_t *address = (volatile uint32_t *)HOST_DATA;
            *address = HOST_DATA;
            break;
        }
        case STIR:
            priviot_p256_stir(HOST_DATA);
            break;
        case HAS_TRUE_RANDOM:
            HOST_DATA = priviot_p256_has_true_random();
            break;
        default:
            return 1;
        }
    }
}
