#include <stdint.h>

typedef uint32_t uint32;

/* The linker's symbols, at addresses that a test can move. */
#define _irom0_text_end (*code_end)
#define _FS_start (*files_start)
#define _FS_end (*files_end)
#define _EEPROM_start (*eeprom_start)
#define LittleFS (*little_fs)
#define SPIFFS (*spiffs)
