/* The ESP32's hooks, on a plain partition and on an encrypted one. */
#include <esp_partition.h>

#include "flash.h"

enum { START = 0x310000, SLOTS = 16, FAILED = -1 };
static esp_partition_t keys = {ESP_PARTITION_TYPE_DATA, START, SLOTS * SECTOR, false};
static const char *label = "priviot";

/* Stands for the chip's cipher, whose key depends on the address. */
static uint8_t mask(const esp_partition_t *partition, size_t offset) {
    return partition->encrypted ? (uint8_t)((offset * 2654435761u) >> 11) : 0;
}

static bool holds(const esp_partition_t *partition, size_t offset, size_t bytes) {
    return offset + bytes <= partition->size;
}

const esp_partition_t *esp_partition_find_first(int type, int subtype, const char *wanted) {
    CHECK(subtype == ESP_PARTITION_SUBTYPE_ANY);
    return type == keys.type && !strcmp(wanted, label) ? &keys : NULL;
}

int esp_partition_read_raw(const esp_partition_t *partition, size_t offset, void *to,
                           size_t bytes) {
    if (!holds(partition, offset, bytes)) {
        return FAILED;
    }
    memcpy(to, flash + partition->address + offset, bytes);
    return ESP_OK;
}

int esp_partition_read(const esp_partition_t *partition, size_t offset, void *to, size_t bytes) {
    int status = esp_partition_read_raw(partition, offset, to, bytes);
    for (size_t i = 0; i < bytes; i++) {
        ((uint8_t *)to)[i] ^= mask(partition, offset + i);
    }
    return status;
}

int esp_partition_write_raw(const esp_partition_t *partition, size_t offset, const void *from,
                            size_t bytes) {
    CHECK(holds(partition, offset, bytes));
    flash_program(partition->address + offset, from, bytes);
    return ESP_OK;
}

int esp_partition_write(const esp_partition_t *partition, size_t offset, const void *from,
                        size_t bytes) {
    CHECK(holds(partition, offset, bytes) && offset % 16 == 0 && bytes % 16 == 0);
    for (size_t i = 0; i < bytes; i++) {
        uint8_t byte = ((const uint8_t *)from)[i] ^ mask(partition, offset + i);
        flash_program(partition->address + offset + i, &byte, 1);
    }
    return ESP_OK;
}

int esp_partition_erase_range(const esp_partition_t *partition, size_t offset, size_t bytes) {
    CHECK(holds(partition, offset, bytes));
    flash_erase(partition->address + offset, bytes);
    return ESP_OK;
}

/* The bootloader and `esptool --encrypt` encrypt all of an image, its padding too. */
static void check_encrypted_image(void) {
    static uint8_t image[SLOTS * SECTOR];
    const priviot_storage storage = PRIVIOT_BOARD_STORAGE(0, SLOTS);
    memset(image, 0xff, sizeof image);
    make_record(image, PRIVIOT_ID_ASCON_AEAD128, 1, 0, 9);
    occupy_all_but(START, SLOTS);
    esp_partition_write(&keys, 0, image, sizeof image);
    check_boots(&storage, START);

    /* The chain key never lies in flash as it is. */
    occupy_all_but(START, SLOTS);
    CHECK(provision(&storage, 1) == PRIVIOT_OK);
    CHECK(memcmp(flash + START + RECORD_KEY, image + RECORD_KEY, PRIVIOT_KEY_BYTES));
}

int main(void) {
    for (int encrypted = 0; encrypted <= 1; encrypted++) {
        keys.encrypted = encrypted;
        check_lives_at(0, SLOTS, START);
        check_lives_at((uintptr_t)&keys, 2, START);
        check_refused(0, SLOTS + 1);
    }
    check_encrypted_image();

    label = "spiffs";
    check_refused(0, SLOTS);
    keys.type = ESP_PARTITION_TYPE_APP;
    check_refused((uintptr_t)&keys, SLOTS);
    return EXIT_SUCCESS;
}
