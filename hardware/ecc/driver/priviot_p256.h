/* The driver of the P-256 core. It needs no C library, and is not reentrant. */
#ifndef PRIVIOT_P256_H
#define PRIVIOT_P256_H

#include <stdbool.h>
#include <stdint.h>

/* Numbers are big-endian, as in SEC 1. */
typedef struct {
    uint8_t x[32], y[32];
} priviot_p256_point;

typedef enum {
    PRIVIOT_P256_LADDER = 0,
    PRIVIOT_P256_INSECURE_DOUBLE_AND_ADD = 1,
    PRIVIOT_P256_INSECURE_DOUBLE_AND_ADD_ALWAYS = 2
} priviot_p256_mode;

typedef enum {
    PRIVIOT_P256_OK = 0,
    PRIVIOT_P256_BAD_POINT = 1,     /* off the curve, or a coordinate is not below the prime */
    PRIVIOT_P256_BAD_SCALAR = 2,    /* zero, or not below the group's order */
    PRIVIOT_P256_NO_RANDOMNESS = 3, /* the true source is silent or stuck */
    PRIVIOT_P256_BAD_MODE = 4,
    PRIVIOT_P256_BUSY = 5 /* something else has started the core */
} priviot_p256_outcome;

extern const priviot_p256_point priviot_p256_generator;

/* result = scalar * point, by the ladder. `result` may be `point`, and is zeroed on any failure. */
__attribute__((warn_unused_result)) priviot_p256_outcome priviot_p256_multiply(
    priviot_p256_point *result, const uint8_t scalar[32], const priviot_p256_point *point);

/* The same in any mode. `meanwhile`, unless null, is called again and again while the core works.
 * If it returns within 1,000 cycles, as priviot_p256_noise does, it delays no result. */
__attribute__((warn_unused_result)) priviot_p256_outcome priviot_p256_multiply_with(
    priviot_p256_point *result, const uint8_t scalar[32], const priviot_p256_point *point,
    priviot_p256_mode mode, void (*meanwhile)(void));

/* Runs one of the eight noise functions on random data. Link noise.c and the generated noise.S. */
void priviot_p256_noise(void);

/* Without a true source the LFSR stands in, and repeats itself after each reset unless stirred. */
bool priviot_p256_has_true_random(void);
void priviot_p256_stir(uint32_t entropy);

#endif
