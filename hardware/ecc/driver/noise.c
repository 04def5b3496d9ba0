#include "priviot_p256.h"
#include "registers.h"

/* Generated from this CPU's table of instructions. */
extern void (*const priviot_noise_functions[8])(uint32_t seed);

void priviot_p256_noise(void) {
    uint32_t random = P256->random;
    priviot_noise_functions[random & 7](random >> 3);
}
