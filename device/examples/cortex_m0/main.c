/* A Cortex-M0+ that takes its key over serial, keeps it in flash, and sends sealed readings.
 * For another chip, replace boards/microbit.c; src/storage has hooks for the RP2040. */
#include "board.h"
#include "greenhouse.h"

/* With no timer set up, the loop's own pace is the clock. */
enum { POLLS_PER_READING = 200000 };

int main(void) {
    static uint8_t request[PRIVIOT_LINK_BYTES(PRIVIOT_RECORD_BYTES)];
    priviot_receiver requests = PRIVIOT_RECEIVER(request);
    priviot_device device;
    board_start();
    priviot_init(&device, &board_storage, PRIVIOT_ASCON);

    /* A ramp stands in for the sensors. */
    greenhouse_row row = {.co2 = 400, .temperature = 2150, .humidity = 6000, .battery = 3300};
    for (;; row.co2++) {
        for (uint32_t poll = 0; poll < POLLS_PER_READING; poll++) {
            uint8_t byte;
            if (board_get(&byte)) {
                priviot_link_serve(&device, &requests, byte, board_put);
            }
        }
        uint8_t payload[GREENHOUSE_PAYLOAD_BYTES(1)], frame[PRIVIOT_FRAME_BYTES(sizeof payload)];
        size_t bytes = greenhouse_pack(payload, sizeof payload, &row, 1);
        if (priviot_seal(&device, payload, bytes, frame, sizeof frame, &bytes) == PRIVIOT_OK) {
            priviot_link_send(board_put, PRIVIOT_LINK_FRAME, frame, (uint16_t)bytes);
        }
    }
}
