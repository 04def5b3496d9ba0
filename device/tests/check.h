/* What the host's C tests share: an assertion, seeded noise, and storage in memory. */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "priviot_internal.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition),        \
                    exit(EXIT_FAILURE)))

enum { SLOTS_MAX = 16 };
static uint8_t memory[SLOTS_MAX][PRIVIOT_RECORD_BYTES];
static uint64_t seed = 1;

static inline uint32_t random_below(uint32_t bound) {
    seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(seed >> 33) % bound;
}

static inline bool memory_read(uintptr_t place, uint8_t slot, uint8_t *record) {
    (void)place;
    memcpy(record, memory[slot], PRIVIOT_RECORD_BYTES);
    return true;
}

static inline bool memory_write(uintptr_t place, uint8_t slot, const uint8_t *record) {
    (void)place;
    memcpy(memory[slot], record, PRIVIOT_RECORD_BYTES);
    return true;
}

static inline bool all_bytes(const void *bytes, size_t count, uint8_t value) {
    return !count ||
           (*(const uint8_t *)bytes == value && !memcmp(bytes, (const char *)bytes + 1, count - 1));
}

static inline void make_record(uint8_t *record, uint8_t cipher, uint8_t sender, uint32_t epoch,
                               uint8_t last_index) {
    const uint8_t start[RECORD_KEY] = {
        FORMAT_RECORD,         cipher,         16, 0,         0, 0, sender, (uint8_t)(epoch >> 16),
        (uint8_t)(epoch >> 8), (uint8_t)epoch, 0,  last_index};
    memcpy(record, start, sizeof start);
    for (unsigned i = 0; i < PRIVIOT_KEY_BYTES; i++) {
        record[RECORD_KEY + i] = (uint8_t)(sender * 31 + i);
    }
    priviot_record_checksum(record, record + RECORD_CHECKSUM);
}

#endif
