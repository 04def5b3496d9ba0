/* A model of NOR flash, and a device's life on it. `sdk/` declares the little of each vendor's SDK
 * that the hooks use, and each board's test implements that on this model. */
#ifndef FLASH_H
#define FLASH_H

#include "../check.h"

enum { SECTOR = 4096, FLASH_BYTES = 4 << 20, OCCUPIED = 0x5a, BOOTS = 40 };
uint8_t flash[FLASH_BYTES];

static inline void flash_erase(size_t offset, size_t bytes) {
    CHECK(offset % SECTOR == 0 && bytes % SECTOR == 0 && offset + bytes <= FLASH_BYTES);
    memset(flash + offset, 0xff, bytes);
}

static inline void flash_program(size_t offset, const uint8_t *data, size_t bytes) {
    CHECK(offset + bytes <= FLASH_BYTES);
    for (size_t i = 0; i < bytes; i++) {
        flash[offset + i] &= data[i];
    }
}

/* Everything but the slots at `offset` belongs to somebody else. */
static inline void occupy_all_but(size_t offset, uint8_t slots) {
    memset(flash, OCCUPIED, FLASH_BYTES);
    flash_erase(offset, (size_t)slots * SECTOR);
}

static inline priviot_status provision(const priviot_storage *storage, uint8_t sender) {
    priviot_device device;
    uint8_t record[PRIVIOT_RECORD_BYTES];
    priviot_init(&device, storage, PRIVIOT_ASCON);
    make_record(record, PRIVIOT_ID_ASCON_AEAD128, sender, 0, 9);
    return priviot_provision(&device, record);
}

/* Each boot opens the next epoch, leaves one key in flash, and changes nothing around the slots. */
static inline void check_boots(const priviot_storage *storage, size_t offset) {
    for (uint8_t boot = 0; boot < BOOTS; boot++) {
        priviot_device device;
        uint8_t frame[PRIVIOT_FRAME_BYTES(0)];
        size_t bytes;
        priviot_init(&device, storage, PRIVIOT_ASCON);
        CHECK(priviot_seal(&device, NULL, 0, frame, sizeof frame, &bytes) == PRIVIOT_OK);
        CHECK(frame[HEADER_EPOCH + EPOCH_BYTES - 1] == boot);
    }
    unsigned keys = 0;
    for (size_t slot = 0; slot < storage->slots; slot++) {
        keys += !all_bytes(flash + offset + slot * SECTOR, PRIVIOT_RECORD_BYTES, 0);
    }
    size_t end = offset + (size_t)storage->slots * SECTOR;
    CHECK(keys == 1);
    CHECK(all_bytes(flash, offset, OCCUPIED) &&
          all_bytes(flash + end, FLASH_BYTES - end, OCCUPIED));
}

static inline void check_lives_at(uintptr_t place, uint8_t slots, size_t offset) {
    const priviot_storage storage = PRIVIOT_BOARD_STORAGE(place, slots);
    occupy_all_but(offset, slots);
    for (uint8_t sender = 1; sender <= 2; sender++) {
        CHECK(provision(&storage, sender) == PRIVIOT_OK);
        check_boots(&storage, offset);
    }
}

static inline void check_refused(uintptr_t place, uint8_t slots) {
    const priviot_storage storage = PRIVIOT_BOARD_STORAGE(place, slots);
    occupy_all_but(0, 0);
    CHECK(provision(&storage, 1) == PRIVIOT_STORAGE_FAILED);
    CHECK(all_bytes(flash, FLASH_BYTES, OCCUPIED));
}

#endif
