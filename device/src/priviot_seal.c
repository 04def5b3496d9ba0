/* Epochs and frames. While epoch e seals, storage holds the record of epoch e + 1 and no other,
 * so no later boot can open e again. */
#include "priviot_internal.h"

void priviot_init(priviot_device *device, const priviot_storage *storage,
                  const priviot_cipher *cipher) {
    device->storage = storage;
    device->cipher = cipher;
    priviot_epoch_close(device);
}

void priviot_epoch_close(priviot_device *device) {
    device->tag_bytes = 0;
    priviot_wipe_words(device->frame_key.words, WORDS(PRIVIOT_KEY_BYTES));
}

void priviot_epoch_adopt(priviot_device *device, const uint8_t *record) {
    device->header[0] = FORMAT_FRAME;
    priviot_copy(device->header + HEADER_SENDER, record + RECORD_SENDER,
                 SENDER_BYTES + EPOCH_BYTES);
    device->header[HEADER_INDEX] = device->header[HEADER_INDEX + 1] = 0;
    priviot_copy(device->last_index, record + RECORD_INDEX, INDEX_BYTES);
    device->tag_bytes = record[RECORD_TAG_BYTES];
}

/* Gives the device this record's frame key, and turns the record into its successor. */
static priviot_status ratchet(priviot_device *device, priviot_job *job, uint8_t *record,
                              uint8_t *keys) {
    priviot_epoch_adopt(device, record);
    if (!priviot_increment(record + RECORD_EPOCH, EPOCH_BYTES)) {
        return PRIVIOT_EXHAUSTED;
    }
    priviot_copy(device->frame_key.bytes, record + RECORD_KEY, PRIVIOT_KEY_BYTES);
    priviot_job_start(job, device->cipher, &device->frame_key, device->header);
    job->state.bytes[JOB_NONCE] = FORMAT_CHAIN_NONCE;
    job->in = job->out = keys;
    job->bytes_left = 2 * PRIVIOT_KEY_BYTES;
    job->tag_bytes = 0;
    priviot_wipe(keys, 2 * PRIVIOT_KEY_BYTES);
    priviot_status status = priviot_job_finish(job);
    priviot_copy(device->frame_key.bytes, keys, PRIVIOT_KEY_BYTES);
    priviot_copy(record + RECORD_KEY, keys + PRIVIOT_KEY_BYTES, PRIVIOT_KEY_BYTES);
    priviot_record_checksum(record, record + RECORD_CHECKSUM);
    return status;
}

/* Borrows `job`, so that sealing never has two on the stack. */
static priviot_status open_epoch(priviot_device *device, priviot_job *job) {
    const priviot_storage *storage = device->storage;
    uint8_t record[PRIVIOT_RECORD_BYTES], scratch[PRIVIOT_RECORD_BYTES], slot;
    priviot_status status = priviot_slots_newest(storage, record, &slot, scratch);
    if (status == PRIVIOT_OK) {
        status = priviot_record_check(device, record);
    }
    if (status == PRIVIOT_OK) {
        status = ratchet(device, job, record, scratch);
    }
    if (status == PRIVIOT_OK) {
        if (++slot == storage->slots) {
            slot = 0;
        }
        if (!priviot_slots_write(storage, slot, record, scratch) ||
            !priviot_slots_destroy(storage, slot, scratch)) {
            status = PRIVIOT_STORAGE_FAILED;
        }
    }
    if (status != PRIVIOT_OK) {
        priviot_epoch_close(device);
    }
    priviot_wipe(record, sizeof record);
    priviot_wipe(scratch, sizeof scratch);
    return status;
}

priviot_status priviot_prepare(priviot_device *device) {
    priviot_job job;
    return device->tag_bytes ? PRIVIOT_OK : open_epoch(device, &job);
}

priviot_status priviot_seal_begin(priviot_device *device, priviot_job *job, const uint8_t *payload,
                                  size_t payload_bytes, uint8_t *frame, size_t frame_capacity,
                                  size_t *frame_bytes) {
    *frame_bytes = 0;
    job->cipher = NULL;
    priviot_status status = device->tag_bytes ? PRIVIOT_OK : open_epoch(device, job);
    if (status != PRIVIOT_OK) {
        return status;
    }
    size_t overhead = (size_t)PRIVIOT_HEADER_BYTES + device->tag_bytes;
    if (payload_bytes > UINT16_MAX - overhead || payload_bytes + overhead > frame_capacity) {
        return PRIVIOT_TOO_LONG;
    }
    *frame_bytes = payload_bytes + overhead;
    priviot_copy(frame, device->header, PRIVIOT_HEADER_BYTES);
    priviot_job_start(job, device->cipher, &device->frame_key, device->header);
    job->in = payload_bytes ? payload : frame; /* An empty payload may be null. */
    job->out = frame + PRIVIOT_HEADER_BYTES;
    job->bytes_left = (uint16_t)payload_bytes;
    job->tag_bytes = device->tag_bytes;

    uint8_t *index = device->header + HEADER_INDEX;
    if (index[0] == device->last_index[0] && index[1] == device->last_index[1]) {
        priviot_epoch_close(device);
    } else {
        priviot_increment(index, INDEX_BYTES);
    }
    return PRIVIOT_OK;
}

priviot_status priviot_seal(priviot_device *device, const uint8_t *payload, size_t payload_bytes,
                            uint8_t *frame, size_t frame_capacity, size_t *frame_bytes) {
    priviot_job job;
    priviot_status status = priviot_seal_begin(device, &job, payload, payload_bytes, frame,
                                               frame_capacity, frame_bytes);
    if (status == PRIVIOT_OK) {
        status = priviot_job_finish(&job);
    }
    if (status != PRIVIOT_OK) {
        *frame_bytes = 0;
    }
    return status;
}
