/* The registers of rtl/p256_peripheral.sv. */
#ifndef PRIVIOT_P256_REGISTERS_H
#define PRIVIOT_P256_REGISTERS_H

#include <stdint.h>

#ifndef PRIVIOT_P256_BASE
#define PRIVIOT_P256_BASE 0x10000000u
#endif

typedef struct {
    uint32_t start, status, outcome, random, reserved[4];
    uint32_t scalar[8], x[8], y[8];
} p256_registers;

#define P256 ((volatile p256_registers *)PRIVIOT_P256_BASE)

enum { STATUS_BUSY = 1, STATUS_TIME_TO_SPARE = 2, STATUS_TRUE_RANDOM = 4 };

#endif
