/* A BBC micro:bit v1 (nRF51822), with no SDK: start-up, the serial port, and the key in the last
 * four pages of flash. */
#include <string.h>

#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_START_RX REGISTER(0x40002000)
#define UART_START_TX REGISTER(0x40002008)
#define UART_RX_READY REGISTER(0x40002108)
#define UART_TX_READY REGISTER(0x4000211c)
#define UART_ENABLE REGISTER(0x40002500)
#define UART_TX_PIN REGISTER(0x4000250c)
#define UART_RX_PIN REGISTER(0x40002514)
#define UART_RX REGISTER(0x40002518)
#define UART_TX REGISTER(0x4000251c)
#define UART_BAUD REGISTER(0x40002524)
#define FLASH_READY REGISTER(0x4001e400)
#define FLASH_MODE REGISTER(0x4001e504)
#define FLASH_ERASE_PAGE REGISTER(0x4001e508)

enum { PAGE_BYTES = 1024, KEY_PAGES = 4, KEY_ADDRESS = 0x3f000 };
enum { FLASH_READ_ONLY, FLASH_WRITE, FLASH_ERASE };

static bool read_slot(uintptr_t place, uint8_t slot, uint8_t record[PRIVIOT_RECORD_BYTES]) {
    memcpy(record, (const void *)(place + (uintptr_t)slot * PAGE_BYTES), PRIVIOT_RECORD_BYTES);
    return true;
}

static void wait_for_flash(void) {
    while (!FLASH_READY) {
    }
}

static bool write_slot(uintptr_t place, uint8_t slot, const uint8_t record[PRIVIOT_RECORD_BYTES]) {
    uintptr_t page = place + (uintptr_t)slot * PAGE_BYTES;
    /* Only a record of zeros starts with zero. */
    if (record[0]) {
        FLASH_MODE = FLASH_ERASE;
        FLASH_ERASE_PAGE = page;
        wait_for_flash();
    }
    FLASH_MODE = FLASH_WRITE;
    for (uint8_t offset = 0; offset < PRIVIOT_RECORD_BYTES; offset += 4) {
        uint32_t word;
        memcpy(&word, record + offset, sizeof word);
        REGISTER(page + offset) = word;
        wait_for_flash();
    }
    FLASH_MODE = FLASH_READ_ONLY;
    return true;
}

const priviot_storage board_storage = {read_slot, write_slot, KEY_ADDRESS, KEY_PAGES};

void board_start(void) {
    UART_TX_PIN = 24;
    UART_RX_PIN = 25;
    UART_BAUD = 0x01d7e000;
    UART_ENABLE = 4;
    UART_START_RX = UART_START_TX = 1;
}

void board_put(uint8_t byte) {
    UART_TX_READY = 0;
    UART_TX = byte;
    while (!UART_TX_READY) {
    }
}

bool board_get(uint8_t *byte) {
    if (!UART_RX_READY) {
        return false;
    }
    UART_RX_READY = 0;
    *byte = (uint8_t)UART_RX;
    return true;
}

/* From microbit.ld. */
extern uint8_t data_image[], data_start[], data_end[], bss_start[], bss_end[];
int main(void);

static void halt(void) {
    for (;;) {
    }
}

void reset(void) {
    memcpy(data_start, data_image, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    main();
    halt();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {reset, halt,
                                                                                   halt};
