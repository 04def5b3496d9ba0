/* AVR: `place` is the EEPROM address of the first slot. Slots take 32 bytes each. */
#include "../priviot.h"

#ifdef __AVR__
#include <avr/io.h>
#if defined(E2END) && E2END > 0
#include <avr/eeprom.h>

static uint8_t *address(uintptr_t place, uint8_t slot) {
    return (uint8_t *)(place + (uintptr_t)slot * PRIVIOT_RECORD_BYTES);
}

/* An address past the end would wrap around. The library reads every slot before it writes. */
bool priviot_board_read(uintptr_t place, uint8_t slot, uint8_t record[PRIVIOT_RECORD_BYTES]) {
    const uint8_t *start = address(place, slot);
    if ((uintptr_t)start > E2END + 1 - PRIVIOT_RECORD_BYTES) {
        return false;
    }
    eeprom_read_block(record, start, PRIVIOT_RECORD_BYTES);
    return true;
}

bool priviot_board_write(uintptr_t place, uint8_t slot,
                         const uint8_t record[PRIVIOT_RECORD_BYTES]) {
    eeprom_update_block(record, address(place, slot), PRIVIOT_RECORD_BYTES);
    eeprom_busy_wait();
    return true;
}
#endif
#endif
