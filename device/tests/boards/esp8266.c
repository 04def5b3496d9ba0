/* The ESP8266's hooks, under the flash layouts of its Arduino core. */
#include <c_types.h>
#include <spi_flash.h>

#include "flash.h"

char *code_end, *files_start, *files_end, *eeprom_start, *little_fs, *spiffs;

SpiFlashOpResult spi_flash_erase_sector(uint16_t sector) {
    flash_erase((size_t)sector * SECTOR, SECTOR);
    return SPI_FLASH_RESULT_OK;
}

SpiFlashOpResult spi_flash_write(uint32 offset, uint32 *words, uint32 bytes) {
    flash_program(offset, (const uint8_t *)words, bytes);
    return SPI_FLASH_RESULT_OK;
}

SpiFlashOpResult spi_flash_read(uint32 offset, uint32 *words, uint32 bytes) {
    CHECK(offset + bytes <= FLASH_BYTES);
    memcpy(words, flash + offset, bytes);
    return SPI_FLASH_RESULT_OK;
}

static char *mapped(uintptr_t offset) {
    return (char *)(0x40200000 + offset);
}

static void lay_out(uintptr_t files, uintptr_t after_files, uintptr_t eeprom) {
    files_start = mapped(files);
    files_end = mapped(after_files);
    eeprom_start = mapped(eeprom);
}

int main(void) {
    static char file_system;
    code_end = mapped(0x40123);

    /* 1 MB, with 64 KB for files: the default of a generic module. */
    lay_out(0xeb000, 0xfb000, 0xfb000);
    check_lives_at(0, 16, 0xeb000);
    check_refused(0, 17);

    /* 4 MB, with 2 MB for files: the default of a NodeMCU or a D1 mini. */
    lay_out(0x200000, 0x3fa000, 0x3fb000);
    check_lives_at(0, 16, 0x200000);
    check_lives_at(0x200, 4, 0x200000);
    check_refused(1, 4);
    check_refused(0x42, 4);
    check_refused(0x3f9, 4);
    check_refused(0x200000, 4);

    little_fs = &file_system;
    check_refused(0, 16);
    check_refused(0x1ff, 2);
    check_lives_at(0x3fa, 2, 0x3fa000);
    little_fs = NULL;
    spiffs = &file_system;
    check_refused(0, 16);
    spiffs = NULL;

    /* 4 MB, with no room for files. */
    lay_out(0x3fb000, 0x3fb000, 0x3fb000);
    check_refused(0, 16);
    check_lives_at(0x100, 16, 0x100000);
    return EXIT_SUCCESS;
}
