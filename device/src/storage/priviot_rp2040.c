/* RP2040 with the Pico SDK: `place` is the first slot's offset in flash, with one 4,096-byte
 * sector a slot. The second core must not run from flash during a write. Not built by the
 * project's checks. */
#include "../priviot_internal.h"

#if defined(ARDUINO_ARCH_RP2040) || defined(PRIVIOT_PICO_SDK)
#include <hardware/flash.h>
#include <hardware/regs/addressmap.h>
#include <hardware/sync.h>

bool priviot_board_read(uintptr_t place, uint8_t slot, uint8_t record[PRIVIOT_RECORD_BYTES]) {
    priviot_copy(record, (const uint8_t *)(XIP_BASE + place + slot * FLASH_SECTOR_SIZE),
                 PRIVIOT_RECORD_BYTES);
    return true;
}

bool priviot_board_write(uintptr_t place, uint8_t slot,
                         const uint8_t record[PRIVIOT_RECORD_BYTES]) {
    uint32_t offset = place + slot * FLASH_SECTOR_SIZE;
    uint8_t page[FLASH_PAGE_SIZE] = {0};
    priviot_copy(page, record, PRIVIOT_RECORD_BYTES);
    uint32_t interrupts = save_and_disable_interrupts();
    /* Only a record of zeros starts with zero. */
    if (record[0]) {
        flash_range_erase(offset, FLASH_SECTOR_SIZE);
    }
    flash_range_program(offset, page, sizeof page);
    restore_interrupts(interrupts);
    priviot_wipe(page, PRIVIOT_RECORD_BYTES);
    return true;
}
#endif
