/* ESP8266 under Arduino: `place` is the number of the first flash sector, with one sector a slot.
 * The EEPROM library will not do, as it erases every slot at once. Not built by the project's
 * checks. */
#include "../priviot_internal.h"

#ifdef ARDUINO_ARCH_ESP8266
#include <c_types.h>
#include <spi_flash.h>

/* The SDK moves aligned words only. */
bool priviot_board_read(uintptr_t place, uint8_t slot, uint8_t record[PRIVIOT_RECORD_BYTES]) {
    uint32_t words[PRIVIOT_RECORD_BYTES / 4];
    bool read = spi_flash_read((place + slot) * SPI_FLASH_SEC_SIZE, words, sizeof words) ==
                SPI_FLASH_RESULT_OK;
    priviot_copy(record, (const uint8_t *)words, sizeof words);
    priviot_wipe(words, sizeof words);
    return read;
}

bool priviot_board_write(uintptr_t place, uint8_t slot,
                         const uint8_t record[PRIVIOT_RECORD_BYTES]) {
    uint16_t sector = (uint16_t)(place + slot);
    /* Only a record of zeros starts with zero. */
    if (record[0] && spi_flash_erase_sector(sector) != SPI_FLASH_RESULT_OK) {
        return false;
    }
    uint32_t words[PRIVIOT_RECORD_BYTES / 4];
    priviot_copy((uint8_t *)words, record, sizeof words);
    bool written =
        spi_flash_write(sector * SPI_FLASH_SEC_SIZE, words, sizeof words) == SPI_FLASH_RESULT_OK;
    priviot_wipe(words, sizeof words);
    return written;
}
#endif
