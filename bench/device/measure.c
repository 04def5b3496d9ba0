/* Boots, opens an epoch and seals 16 bytes. Speed and size both come from this one firmware. */
#include "board.h"

#ifdef __AVR__
#include <avr/io.h>
#define mark(span) (GPIOR0 = (span))
#define halt() __asm__ volatile("cli\n sleep")
#else
/* The instruction trace names this function, and semihosting ends the emulator. */
__attribute__((noipa)) static void mark(uint8_t span) {
    (void)span;
}
#define halt() __asm__ volatile("movs r0, #0x18; ldr r1, =0x20026; bkpt 0xab")
#endif

enum { START, COLD_BOOT, SEAL };

int main(void) {
    static priviot_device device;
    static uint8_t frame[PRIVIOT_FRAME_BYTES(16)];
    size_t bytes;
    mark(START);
    priviot_init(&device, &board_storage, CIPHER);
    priviot_status status = priviot_prepare(&device);
    mark(COLD_BOOT);
    /* The second frame of an epoch of two is the dearest, as it wipes the key. The third opens an
     * epoch from inside priviot_seal, which takes the most stack. */
    for (uint8_t index = 0; index < 3 && status == PRIVIOT_OK; index++) {
        mark(START);
        status =
            priviot_seal(&device, frame + PRIVIOT_HEADER_BYTES, 16, frame, sizeof frame, &bytes);
        if (index == 1 && status == PRIVIOT_OK) {
            mark(SEAL);
        }
    }
#ifdef EVERYTHING
    /* Only to link the parts that a device may do without. */
    if (status != PRIVIOT_OK) {
        static priviot_receiver receiver = PRIVIOT_RECEIVER(frame);
        static priviot_sleep_state kept;
        priviot_link_serve(&device, &receiver, status, board_put);
        priviot_suspend(&device, &kept);
        priviot_resume(&device, &kept);
    }
#endif
    halt();
}
