#include <stdbool.h>
#include <stddef.h>

enum { ESP_OK };
enum { ESP_PARTITION_TYPE_APP, ESP_PARTITION_TYPE_DATA, ESP_PARTITION_SUBTYPE_ANY = 0xff };

typedef struct {
    int type;
    size_t address, size;
    bool encrypted;
} esp_partition_t;

const esp_partition_t *esp_partition_find_first(int type, int subtype, const char *label);
int esp_partition_read(const esp_partition_t *, size_t offset, void *to, size_t bytes);
int esp_partition_read_raw(const esp_partition_t *, size_t offset, void *to, size_t bytes);
int esp_partition_write(const esp_partition_t *, size_t offset, const void *from, size_t bytes);
int esp_partition_write_raw(const esp_partition_t *, size_t offset, const void *from, size_t bytes);
int esp_partition_erase_range(const esp_partition_t *, size_t offset, size_t bytes);
