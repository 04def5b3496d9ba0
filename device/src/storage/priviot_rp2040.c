/* RP2040: `place` is the first slot's offset in flash, or 0 for 16 sectors near the end of flash.
 * A slot is one 4,096-byte sector. The second core must not run from flash during a write. */
#include "../priviot_internal.h"

#if defined(ARDUINO_ARCH_RP2040) || defined(PRIVIOT_PICO_SDK)
#include <hardware/flash.h>
#include <hardware/regs/addressmap.h>
#include <hardware/sync.h>

#define OFFSET_OF(symbol) ((uintptr_t)&(symbol) - XIP_BASE)
extern char __flash_binary_end;

#if defined(ARDUINO_ARCH_RP2040) && !defined(__MBED__)
/* Arduino-Pico ends flash with a file system, which may be empty, and one sector of EEPROM. */
extern char _FS_start, _EEPROM_start;
#define FLASH_END (OFFSET_OF(_EEPROM_start) + FLASH_SECTOR_SIZE)
#define DEFAULT_END OFFSET_OF(_FS_start)
#elif defined(PICO_FLASH_SIZE_BYTES)
/* The SDK's Bluetooth stack keeps its pairings within the last three sectors. */
#define FLASH_END ((uintptr_t)PICO_FLASH_SIZE_BYTES)
#define DEFAULT_END (FLASH_END - 3 * FLASH_SECTOR_SIZE)
#else
/* With flash of an unknown size there is no default, since an offset past its end wraps around. */
#define FLASH_END ((uintptr_t)16 << 20)
#define DEFAULT_END ((uintptr_t)0)
#endif

enum { DEFAULT_SLOTS = 16 };

/* The slot's offset, or 0 unless it is a whole sector between the firmware and the end of flash. */
static uint32_t locate(uintptr_t place, uint8_t slot) {
    uintptr_t end = place ? FLASH_END : DEFAULT_END;
    uintptr_t first = place ? place : end - DEFAULT_SLOTS * FLASH_SECTOR_SIZE;
    bool usable = first % FLASH_SECTOR_SIZE == 0 && first >= OFFSET_OF(__flash_binary_end) &&
                  first < end && slot < (end - first) / FLASH_SECTOR_SIZE;
    return usable ? (uint32_t)(first + slot * FLASH_SECTOR_SIZE) : 0;
}

bool priviot_board_read(uintptr_t place, uint8_t slot, uint8_t record[PRIVIOT_RECORD_BYTES]) {
    uint32_t offset = locate(place, slot);
    if (!offset) {
        return false;
    }
    priviot_copy(record, (const uint8_t *)(XIP_BASE + offset), PRIVIOT_RECORD_BYTES);
    return true;
}

bool priviot_board_write(uintptr_t place, uint8_t slot,
                         const uint8_t record[PRIVIOT_RECORD_BYTES]) {
    uint32_t offset = locate(place, slot);
    if (!offset) {
        return false;
    }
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
