/* The host as a board: its serial port is stdin and stdout, and its storage is memory. */
#include "board.h"
#include "check.h"

const priviot_storage board_storage = {memory_read, memory_write, 0, 3};

void board_start(void) {
    memset(memory, 0xff, sizeof memory);
}

void board_put(uint8_t byte) {
    putchar(byte);
}

bool board_get(uint8_t *byte) {
    fflush(stdout);
    if (!fread(byte, 1, 1, stdin)) {
        exit(EXIT_SUCCESS);
    }
    return true;
}
