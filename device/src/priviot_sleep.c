/* An open epoch, carried through deep sleep in the layout of a record. */
#include "priviot_internal.h"

void priviot_suspend(priviot_device *device, priviot_sleep_state *state) {
    uint8_t *saved = state->bytes;
    priviot_wipe(state, sizeof *state);
    if (device->tag_bytes) {
        saved[RECORD_FORMAT] = FORMAT_SLEEP;
        saved[RECORD_CIPHER] = device->cipher->id;
        saved[RECORD_TAG_BYTES] = device->tag_bytes;
        priviot_copy(saved + RECORD_SENDER, device->header + HEADER_SENDER,
                     PRIVIOT_HEADER_BYTES - HEADER_SENDER);
        priviot_copy(saved + RECORD_KEY, device->frame_key.bytes, PRIVIOT_KEY_BYTES);
        priviot_record_checksum(saved, saved + RECORD_CHECKSUM);
    }
    priviot_epoch_close(device);
}

priviot_status priviot_resume(priviot_device *device, priviot_sleep_state *state) {
    uint8_t record[PRIVIOT_RECORD_BYTES], scratch[PRIVIOT_RECORD_BYTES], slot;
    uint8_t *saved = state->bytes;
    bool agrees = !device->tag_bytes && priviot_record_intact(saved, FORMAT_SLEEP) &&
                  priviot_slots_newest(device->storage, record, &slot, scratch) == PRIVIOT_OK &&
                  priviot_record_check(device, record) == PRIVIOT_OK;
    if (agrees) {
        /* Storage must be exactly one epoch ahead, for the same cipher, tag and sender. */
        priviot_copy(scratch, saved, RECORD_INDEX);
        scratch[RECORD_FORMAT] = FORMAT_RECORD;
        agrees = priviot_increment(scratch + RECORD_EPOCH, EPOCH_BYTES) &&
                 priviot_equal(scratch, record, RECORD_INDEX);
    }
    if (agrees) {
        priviot_epoch_adopt(device, record);
        priviot_copy(device->header + HEADER_EPOCH, saved + RECORD_EPOCH,
                     EPOCH_BYTES + INDEX_BYTES);
        priviot_copy(device->frame_key.bytes, saved + RECORD_KEY, PRIVIOT_KEY_BYTES);
    }
    priviot_wipe(state, sizeof *state);
    priviot_wipe(record, sizeof record);
    priviot_wipe(scratch, sizeof scratch);
    return agrees ? PRIVIOT_OK : PRIVIOT_NOT_RESUMED;
}
