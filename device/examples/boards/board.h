/* What the bare-metal examples need from a board. */
#ifndef BOARD_H
#define BOARD_H

#include "priviot.h"

extern const priviot_storage board_storage;

/* Starts the serial port at 115,200 baud. */
void board_start(void);
void board_put(uint8_t byte);
/* False if no byte is waiting. */
bool board_get(uint8_t *byte);

#endif
