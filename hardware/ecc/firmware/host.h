/* The devices that sim/harness.cpp gives to firmware. */
#ifndef HOST_H
#define HOST_H

#include <stdint.h>

/* Reads the next word of input, or writes one of output. Reading past the input ends the run. */
#define HOST_DATA (*(volatile uint32_t *)0x20000000u)
/* A write records the cycle. */
#define HOST_MARK (*(volatile uint32_t *)0x20000004u)

#endif
