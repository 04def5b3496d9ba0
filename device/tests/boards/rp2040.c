/* The RP2040's hooks, on 2 MiB of flash: under the Pico SDK, or under Arduino-Pico. */
#include <hardware/flash.h>
#include <hardware/regs/addressmap.h>
#include <hardware/sync.h>

#include "flash.h"

char *firmware_end, *files_start, *eeprom_start;
static uint32_t interrupts_enabled = 1;

uint32_t save_and_disable_interrupts(void) {
    uint32_t before = interrupts_enabled;
    interrupts_enabled = 0;
    return before;
}

void restore_interrupts(uint32_t status) {
    interrupts_enabled = status;
}

void flash_range_erase(uint32_t offset, size_t bytes) {
    CHECK(!interrupts_enabled);
    flash_erase(offset, bytes);
}

void flash_range_program(uint32_t offset, const uint8_t *data, size_t bytes) {
    CHECK(!interrupts_enabled && offset % FLASH_PAGE_SIZE == 0 && bytes % FLASH_PAGE_SIZE == 0);
    flash_program(offset, data, bytes);
}

int main(void) {
    firmware_end = (char *)flash + 0x12345;
#ifdef ARDUINO_ARCH_RP2040
    eeprom_start = (char *)flash + 0x1ff000;
    files_start = (char *)flash + 0x17f000;
    check_lives_at(0, 16, 0x16f000);
    files_start = eeprom_start;
    const size_t by_default = 0x1ef000;
#else
    const size_t by_default = 0x1ed000;
#endif
    check_lives_at(0, 16, by_default);
    check_lives_at(0, 4, by_default);
    check_refused(0, 17);

    check_lives_at(0x13000, 4, 0x13000);
    check_lives_at(0x1fc000, 4, 0x1fc000);
    check_refused(0x12000, 4);
    check_refused(0x13100, 4);
    check_refused(0x1fd000, 4);
    check_refused(0x10100000, 4);

    firmware_end = (char *)flash + by_default + 1;
    check_refused(0, 16);
    CHECK(interrupts_enabled);
    return EXIT_SUCCESS;
}
