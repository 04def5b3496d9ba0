/* ESP8266 under Arduino: `place` is the number of the first flash sector, with one sector a slot.
 * 0 means the file system's area, since an update over the air may use all that lies before it.
 * The EEPROM library will not do, as it erases every slot at once. */
#include "../priviot_internal.h"

#ifdef ARDUINO_ARCH_ESP8266
#include <c_types.h>
#include <spi_flash.h>

#if defined(FLASH_MAP_SUPPORT) && FLASH_MAP_SUPPORT
#include <flash_hal.h>
#else
/* Before version 3.1 of the core, that header is for C++ only. */
extern char _FS_start, _FS_end, _EEPROM_start;
#define FS_start (&_FS_start)
#define FS_end (&_FS_end)
#define EEPROM_start (&_EEPROM_start)
#endif

#define SECTOR_OF(address) (((uintptr_t)(address) - 0x40200000) / SPI_FLASH_SEC_SIZE)

/* In flash, the sketch's code is followed by what is copied to RAM, of which there is 144 KiB. */
extern char _irom0_text_end;
enum { RAM_SECTORS = 36 };

/* These have an address only in a sketch that uses them. */
extern char LittleFS __attribute__((weak));
extern char SPIFFS __attribute__((weak));

/* The slot's sector, or 0 if the sketch, its files or the SDK's settings may lie there. */
static uint16_t locate(uintptr_t place, uint8_t slot) {
    uintptr_t files = SECTOR_OF(FS_start);
    uintptr_t first = place ? place : files;
    uintptr_t end = place ? SECTOR_OF(EEPROM_start) + 1 : SECTOR_OF(FS_end);
    if (first >= end || slot >= end - first) {
        return 0;
    }
    uintptr_t sector = first + slot;
    bool has_sketch = sector < files && sector <= SECTOR_OF(&_irom0_text_end) + RAM_SECTORS;
    bool has_files = sector >= files && sector < SECTOR_OF(FS_end) && (&LittleFS || &SPIFFS);
    return has_sketch || has_files ? 0 : (uint16_t)sector;
}

/* The SDK moves aligned words only. */
bool priviot_board_read(uintptr_t place, uint8_t slot, uint8_t record[PRIVIOT_RECORD_BYTES]) {
    uint32 sector = locate(place, slot);
    uint32 words[PRIVIOT_RECORD_BYTES / 4];
    if (!sector) {
        return false;
    }
    bool read =
        spi_flash_read(sector * SPI_FLASH_SEC_SIZE, words, sizeof words) == SPI_FLASH_RESULT_OK;
    priviot_copy(record, (const uint8_t *)words, sizeof words);
    priviot_wipe(words, sizeof words);
    return read;
}

bool priviot_board_write(uintptr_t place, uint8_t slot,
                         const uint8_t record[PRIVIOT_RECORD_BYTES]) {
    uint16_t sector = locate(place, slot);
    /* Only a record of zeros starts with zero. */
    if (!sector || (record[0] && spi_flash_erase_sector(sector) != SPI_FLASH_RESULT_OK)) {
        return false;
    }
    uint32 words[PRIVIOT_RECORD_BYTES / 4];
    priviot_copy((uint8_t *)words, record, sizeof words);
    bool written = spi_flash_write((uint32)sector * SPI_FLASH_SEC_SIZE, words, sizeof words) ==
                   SPI_FLASH_RESULT_OK;
    priviot_wipe(words, sizeof words);
    return written;
}
#endif
