/* ESP32: `place` points to the esp_partition_t of a data partition, with one 4,096-byte sector a
 * slot. NVS will not do, as it keeps old values. Not built by the project's checks. */
#include "../priviot.h"

#ifdef ESP_PLATFORM
#include <esp_partition.h>

enum { SECTOR_BYTES = 4096 };

bool priviot_board_read(uintptr_t place, uint8_t slot, uint8_t record[PRIVIOT_RECORD_BYTES]) {
    return place && esp_partition_read((const esp_partition_t *)place, (size_t)slot * SECTOR_BYTES,
                                       record, PRIVIOT_RECORD_BYTES) == ESP_OK;
}

bool priviot_board_write(uintptr_t place, uint8_t slot,
                         const uint8_t record[PRIVIOT_RECORD_BYTES]) {
    const esp_partition_t *partition = (const esp_partition_t *)place;
    size_t offset = (size_t)slot * SECTOR_BYTES;
    /* Only a record of zeros starts with zero. */
    if (record[0] && esp_partition_erase_range(partition, offset, SECTOR_BYTES) != ESP_OK) {
        return false;
    }
    return esp_partition_write(partition, offset, record, PRIVIOT_RECORD_BYTES) == ESP_OK;
}
#endif
