/* Measures a running ATmega328P: marked spans, stack depths, and the motor's timing. */
#ifndef METER_H
#define METER_H

#include <sim_avr.h>

/* `current_task` is the address of FreeRTOS's pxCurrentTCB, or zero for bare firmware. */
void meter_attach(avr_t *avr, uint16_t current_task);
/* Runs one instruction as avr_run does. */
int meter_run(avr_t *avr);
/* Prints one `name value` a line on stderr. */
void meter_report(void);

#endif
