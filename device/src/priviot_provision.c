/* Takes a new key, directly or over the link. */
#include "priviot_internal.h"

priviot_status priviot_provision(priviot_device *device,
                                 const uint8_t record[PRIVIOT_RECORD_BYTES]) {
    if (!priviot_record_intact(record, FORMAT_RECORD)) {
        return PRIVIOT_NO_KEY;
    }
    priviot_status status = priviot_record_check(device, record);
    if (status != PRIVIOT_OK) {
        return status;
    }
    const priviot_storage *storage = device->storage;
    uint8_t stored[PRIVIOT_RECORD_BYTES], scratch[PRIVIOT_RECORD_BYTES], slot;
    status = priviot_slots_newest(storage, stored, &slot, scratch);
    /* A request that arrives twice must not turn the chain back. */
    bool repeated = status == PRIVIOT_OK &&
                    priviot_equal(stored + RECORD_SENDER, record + RECORD_SENDER, SENDER_BYTES);
    if (status != PRIVIOT_STORAGE_FAILED && !repeated) {
        priviot_epoch_close(device);
        bool written = priviot_slots_destroy(storage, storage->slots, scratch) &&
                       priviot_slots_write(storage, 0, record, scratch);
        status = written ? PRIVIOT_OK : PRIVIOT_STORAGE_FAILED;
    }
    priviot_wipe(stored, sizeof stored);
    priviot_wipe(scratch, sizeof scratch);
    return status;
}

void priviot_link_serve(priviot_device *device, priviot_receiver *receiver, uint8_t byte,
                        priviot_put put) {
    priviot_packet packet;
    priviot_link_feed(receiver, byte);
    while (priviot_link_next(receiver, &packet)) {
        if (packet.kind != PRIVIOT_LINK_PROVISION) {
            continue;
        }
        /* A request with no record asks only whether a device is there, and for its cipher. */
        uint8_t reply[2 + SENDER_BYTES];
        uint8_t reply_bytes = 2;
        reply[0] = PRIVIOT_NO_KEY;
        reply[1] = device->cipher->id;
        if (packet.body_bytes == PRIVIOT_RECORD_BYTES) {
            reply[0] = priviot_provision(device, packet.body);
            priviot_copy(reply + 2, packet.body + RECORD_SENDER, SENDER_BYTES);
            reply_bytes = sizeof reply;
        }
        priviot_link_send(put, PRIVIOT_LINK_REPLY, reply, reply_bytes);
    }
}
