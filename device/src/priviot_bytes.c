/* Byte helpers, so that the library needs no C runtime. */
#include "priviot_internal.h"

void priviot_wipe(void *memory, size_t bytes) {
    volatile uint8_t *byte = (volatile uint8_t *)memory;
    while (bytes--) {
        *byte++ = 0;
    }
}

void priviot_copy(uint8_t *to, const uint8_t *from, uint8_t bytes) {
    FOR_EACH_BYTE(bytes, NEXT(to) = NEXT(from))
}

void priviot_wipe_words(priviot_word *words, uint8_t count) {
    volatile priviot_word *word = words, *end = words + count;
    do {
        *word++ = 0;
        *word++ = 0;
    } while (word != end);
}

bool priviot_equal(const uint8_t *left, const uint8_t *right, uint8_t bytes) {
    uint8_t difference = 0;
    while (bytes--) {
        difference |= *left++ ^ *right++;
    }
    PRIVIOT_DECLASSIFY(difference);
    return difference == 0;
}

bool priviot_increment(uint8_t *number, uint8_t bytes) {
    while (bytes--) {
        if (++number[bytes] != 0) {
            return true;
        }
    }
    return false;
}
