/* Stream "greenhouse", schema version 1. Written by `priviot stream codegen`.
 * It holds no secret, so one firmware image serves every device of the stream. */
#ifndef GREENHOUSE_ROW_H
#define GREENHOUSE_ROW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define GREENHOUSE_SCHEMA_VERSION 1
#define GREENHOUSE_ROW_BYTES 14u
#define GREENHOUSE_PAYLOAD_BYTES(rows) (1 + (rows) * GREENHOUSE_ROW_BYTES)

typedef struct {
    uint16_t co2; /* ppm */
    int16_t temperature; /* C; in steps of 0.01 from 0.0 */
    uint16_t humidity; /* %; in steps of 0.01 from 0.0 */
    uint16_t uv; /* in steps of 0.01 from 0.0 */
    uint16_t battery; /* mV */
    uint8_t left_speed;
    uint8_t right_speed;
    bool left_reverse;
    bool right_reverse;
} greenhouse_row;

/* Rounds a value into the field. False if it is out of range. */
static inline bool greenhouse_set_temperature(greenhouse_row *row, double value) {
    double stored = (value - (0.0)) / (0.01);
    stored += stored < 0 ? -0.5 : 0.5;
    if (!(stored > -32769.0 && stored < 32768.0)) return false;
    row->temperature = (int16_t)stored;
    return true;
}

/* Rounds a value into the field. False if it is out of range. */
static inline bool greenhouse_set_humidity(greenhouse_row *row, double value) {
    double stored = (value - (0.0)) / (0.01);
    stored += stored < 0 ? -0.5 : 0.5;
    if (!(stored > -1.0 && stored < 65536.0)) return false;
    row->humidity = (uint16_t)stored;
    return true;
}

/* Rounds a value into the field. False if it is out of range. */
static inline bool greenhouse_set_uv(greenhouse_row *row, double value) {
    double stored = (value - (0.0)) / (0.01);
    stored += stored < 0 ? -0.5 : 0.5;
    if (!(stored > -1.0 && stored < 65536.0)) return false;
    row->uv = (uint16_t)stored;
    return true;
}

static inline void greenhouse_put(uint8_t *out, uint32_t value, uint8_t bytes) {
    for (; bytes; bytes--, value >>= 8) *out++ = (uint8_t)value;
}

/* Writes the payload for one or more rows, and returns its length. Returns 0, and nothing may be
 * sealed, if it exceeds `capacity`, a level is unknown, or a text is null or too long. */
static inline size_t greenhouse_pack(
    uint8_t *payload, size_t capacity, const greenhouse_row *rows, size_t count) {
    if (!count || !capacity || count > (capacity - 1) / GREENHOUSE_ROW_BYTES) return 0;
    memset(payload, 0, GREENHOUSE_PAYLOAD_BYTES(count));
    payload[0] = GREENHOUSE_SCHEMA_VERSION;
    for (size_t index = 0; index < count; index++) {
        const greenhouse_row *row = rows + index;
        uint8_t *out = payload + GREENHOUSE_PAYLOAD_BYTES(index);
        greenhouse_put(out + 0, (uint32_t)row->co2, 2);
        greenhouse_put(out + 2, (uint32_t)row->temperature, 2);
        greenhouse_put(out + 4, (uint32_t)row->humidity, 2);
        greenhouse_put(out + 6, (uint32_t)row->uv, 2);
        greenhouse_put(out + 8, (uint32_t)row->battery, 2);
        greenhouse_put(out + 10, (uint32_t)row->left_speed, 1);
        greenhouse_put(out + 11, (uint32_t)row->right_speed, 1);
        greenhouse_put(out + 12, (uint32_t)row->left_reverse, 1);
        greenhouse_put(out + 13, (uint32_t)row->right_reverse, 1);
    }
    return GREENHOUSE_PAYLOAD_BYTES(count);
}

#endif
