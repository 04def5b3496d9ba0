/* Prints the frames in a link's bytes, one in hex a line, as `priviot ingest` takes them. */
#include <stdio.h>

#include "priviot.h"

int main(void) {
    static uint8_t buffer[PRIVIOT_LINK_BYTES(255)];
    priviot_receiver receiver = PRIVIOT_RECEIVER(buffer);
    priviot_packet packet;
    for (int byte; (byte = getchar()) != EOF;) {
        priviot_link_feed(&receiver, (uint8_t)byte);
        while (priviot_link_next(&receiver, &packet)) {
            for (unsigned i = 0; packet.kind == PRIVIOT_LINK_FRAME && i < packet.body_bytes; i++) {
                printf(i + 1 < packet.body_bytes ? "%02x" : "%02x\n", packet.body[i]);
            }
            fflush(stdout);
        }
    }
    return 0;
}
