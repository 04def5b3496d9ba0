#include <stdint.h>

extern uint8_t flash[];
#define XIP_BASE ((uintptr_t)flash)

/* The linker's symbols, at addresses that a test can move. */
#define __flash_binary_end (*firmware_end)
#define _FS_start (*files_start)
#define _EEPROM_start (*eeprom_start)
