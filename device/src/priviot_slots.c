/* Checksummed records in a ring of slots. */
#include "priviot_internal.h"

/* CRC-32 as in zlib, little-endian. It has no table, since it runs over the key. */
void priviot_record_checksum(const uint8_t *record, uint8_t checksum[4]) {
    uint32_t crc = UINT32_MAX;
    for (uint8_t i = 0; i < RECORD_CHECKSUM; i++) {
        crc ^= record[i];
        for (uint8_t bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (UINT32_C(0xedb88320) & (0 - (crc & 1)));
        }
    }
    for (uint8_t i = 0; i < 4; i++, crc >>= 8) {
        checksum[i] = (uint8_t)~crc;
    }
}

bool priviot_record_intact(const uint8_t *record, uint8_t format) {
    if (record[RECORD_FORMAT] != format) {
        return false;
    }
    uint8_t checksum[4];
    priviot_record_checksum(record, checksum);
    return priviot_equal(checksum, record + RECORD_CHECKSUM, sizeof checksum);
}

priviot_status priviot_record_check(const priviot_device *device, const uint8_t *record) {
    uint8_t tag_bytes = record[RECORD_TAG_BYTES];
    if (tag_bytes < 8 || tag_bytes > PRIVIOT_TAG_BYTES_MAX) {
        return PRIVIOT_NO_KEY;
    }
    return record[RECORD_CIPHER] == device->cipher->id ? PRIVIOT_OK : PRIVIOT_WRONG_CIPHER;
}

static bool later(const uint8_t *record, const uint8_t *other) {
    for (uint8_t i = RECORD_EPOCH; i < RECORD_EPOCH + EPOCH_BYTES; i++) {
        if (record[i] != other[i]) {
            return record[i] > other[i];
        }
    }
    return false;
}

priviot_status priviot_slots_newest(const priviot_storage *storage, uint8_t *record, uint8_t *slot,
                                    uint8_t *scratch) {
    /* With one slot, a power cut could take the only copy of the key. */
    if (storage->slots < 2) {
        return PRIVIOT_STORAGE_FAILED;
    }
    priviot_status status = PRIVIOT_NO_KEY;
    for (uint8_t candidate = 0; candidate < storage->slots; candidate++) {
        if (!storage->read(storage->place, candidate, scratch)) {
            return PRIVIOT_STORAGE_FAILED;
        }
        if (!priviot_record_intact(scratch, FORMAT_RECORD)) {
            continue;
        }
        if (status == PRIVIOT_OK) {
            /* An image that covered too few slots. Either sender could be the revoked one. */
            if (!priviot_equal(scratch + RECORD_SENDER, record + RECORD_SENDER, SENDER_BYTES)) {
                return PRIVIOT_NO_KEY;
            }
            if (!later(scratch, record)) {
                continue;
            }
        }
        priviot_copy(record, scratch, PRIVIOT_RECORD_BYTES);
        *slot = candidate;
        status = PRIVIOT_OK;
    }
    return status;
}

bool priviot_slots_write(const priviot_storage *storage, uint8_t slot, const uint8_t *record,
                         uint8_t *scratch) {
    return storage->write(storage->place, slot, record) &&
           storage->read(storage->place, slot, scratch) &&
           priviot_equal(scratch, record, PRIVIOT_RECORD_BYTES);
}

/* Erased and destroyed slots repeat one byte. A torn one may hold most of a key. */
static bool blank(const uint8_t *record) {
    return priviot_equal(record, record + 1, PRIVIOT_RECORD_BYTES - 1);
}

bool priviot_slots_destroy(const priviot_storage *storage, uint8_t kept, uint8_t *scratch) {
    for (uint8_t slot = 0; slot < storage->slots; slot++) {
        for (bool written = false; slot != kept; written = true) {
            if (!storage->read(storage->place, slot, scratch)) {
                return false;
            }
            if (blank(scratch)) {
                break;
            }
            priviot_wipe(scratch, PRIVIOT_RECORD_BYTES);
            if (written || !storage->write(storage->place, slot, scratch)) {
                return false;
            }
        }
    }
    return true;
}
