/* An ATmega328P at 16 MHz, with no Arduino core. The key takes the first half of the EEPROM. */
#include <avr/io.h>

#include "board.h"

const priviot_storage board_storage = PRIVIOT_BOARD_STORAGE(0, 16);

void board_start(void) {
    UCSR0A = _BV(U2X0);
    UBRR0 = 16;
    UCSR0B = _BV(RXEN0) | _BV(TXEN0);
}

void board_put(uint8_t byte) {
    loop_until_bit_is_set(UCSR0A, UDRE0);
    UDR0 = byte;
}

bool board_get(uint8_t *byte) {
    if (bit_is_clear(UCSR0A, RXC0)) {
        return false;
    }
    *byte = UDR0;
    return true;
}
