#include <stddef.h>

#include "priviot_p256.h"
#include "registers.h"

const priviot_p256_point priviot_p256_generator = {
    {0x6b, 0x17, 0xd1, 0xf2, 0xe1, 0x2c, 0x42, 0x47, 0xf8, 0xbc, 0xe6,
     0xe5, 0x63, 0xa4, 0x40, 0xf2, 0x77, 0x03, 0x7d, 0x81, 0x2d, 0xeb,
     0x33, 0xa0, 0xf4, 0xa1, 0x39, 0x45, 0xd8, 0x98, 0xc2, 0x96},
    {0x4f, 0xe3, 0x42, 0xe2, 0xfe, 0x1a, 0x7f, 0x9b, 0x8e, 0xe7, 0xeb,
     0x4a, 0x7c, 0x0f, 0x9e, 0x16, 0x2b, 0xce, 0x33, 0x57, 0x6b, 0x31,
     0x5e, 0xce, 0xcb, 0xb6, 0x40, 0x68, 0x37, 0xbf, 0x51, 0xf5}};

static void put(volatile uint32_t words[8], const uint8_t bytes[32]) {
    for (int i = 7; i >= 0; i--, bytes += 4) {
        words[i] = (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 |
                   bytes[3];
    }
}

/* The result may be a shared secret, so no copy stays in the core. */
static void take(uint8_t bytes[32], volatile uint32_t words[8]) {
    for (int i = 7; i >= 0; i--, bytes += 4) {
        uint32_t word = words[i];
        words[i] = 0;
        bytes[0] = (uint8_t)(word >> 24);
        bytes[1] = (uint8_t)(word >> 16);
        bytes[2] = (uint8_t)(word >> 8);
        bytes[3] = (uint8_t)word;
    }
}

static priviot_p256_outcome refuse(priviot_p256_point *result, priviot_p256_outcome why) {
    for (size_t i = 0; i < sizeof result->x; i++) {
        result->x[i] = result->y[i] = 0;
    }
    return why;
}

priviot_p256_outcome priviot_p256_multiply_with(priviot_p256_point *result,
                                                const uint8_t scalar[32],
                                                const priviot_p256_point *point,
                                                priviot_p256_mode mode, void (*meanwhile)(void)) {
    if ((unsigned)mode > PRIVIOT_P256_INSECURE_DOUBLE_AND_ADD_ALWAYS) {
        return refuse(result, PRIVIOT_P256_BAD_MODE);
    }
    if (P256->status & STATUS_BUSY) {
        return refuse(result, PRIVIOT_P256_BUSY);
    }
    put(P256->x, point->x);
    put(P256->y, point->y);
    put(P256->scalar, scalar);
    P256->start = mode;
    while (P256->status & STATUS_TIME_TO_SPARE) {
        if (meanwhile) {
            meanwhile();
        }
    }
    /* This read waits for the core, which zeroes the point if it fails. */
    priviot_p256_outcome outcome = (priviot_p256_outcome)P256->outcome;
    take(result->x, P256->x);
    take(result->y, P256->y);
    return outcome;
}

priviot_p256_outcome priviot_p256_multiply(priviot_p256_point *result, const uint8_t scalar[32],
                                           const priviot_p256_point *point) {
    return priviot_p256_multiply_with(result, scalar, point, PRIVIOT_P256_LADDER, NULL);
}

bool priviot_p256_has_true_random(void) {
    return P256->status & STATUS_TRUE_RANDOM;
}

void priviot_p256_stir(uint32_t entropy) {
    P256->random = entropy;
}
