/* Packets on a byte stream: preamble, kind, length, header check, body, CRC. */
#include "priviot_internal.h"

enum { KIND = 4, LENGTH = 5, HEADER_CHECK = 7, BODY = 8 };

/* CRC-16/IBM-3740: polynomial 0x1021, from 0xffff. */
static uint16_t crc16(uint16_t crc, const uint8_t *bytes, size_t count) {
    while (count--) {
        uint8_t x = (uint8_t)(crc >> 8 ^ *bytes++);
        x ^= x >> 4;
        crc = (uint16_t)((unsigned)crc << 8 ^ (unsigned)x << 12 ^ (unsigned)x << 5 ^ x);
    }
    return crc;
}

static void write_head(uint8_t head[BODY], uint8_t kind, uint16_t body_bytes) {
    head[0] = 0xaa;
    head[1] = 0x55;
    head[2] = 0x2d;
    head[3] = 0xd4;
    head[KIND] = kind;
    head[LENGTH] = (uint8_t)(body_bytes >> 8);
    head[LENGTH + 1] = (uint8_t)body_bytes;
    head[HEADER_CHECK] = (uint8_t)crc16(UINT16_MAX, head + KIND, HEADER_CHECK - KIND);
}

static void put_all(priviot_put put, const uint8_t *bytes, uint16_t count) {
    while (count--) {
        put(*bytes++);
    }
}

void priviot_link_send(priviot_put put, uint8_t kind, const uint8_t *body, uint16_t body_bytes) {
    uint8_t head[BODY];
    write_head(head, kind, body_bytes);
    uint16_t crc = crc16(crc16(UINT16_MAX, head + KIND, BODY - KIND), body, body_bytes);
    put_all(put, head, BODY);
    put_all(put, body, body_bytes);
    put((uint8_t)(crc >> 8));
    put((uint8_t)crc);
}

/* What is dropped may be a key, so the bytes that fall free are wiped. */
static void drop(priviot_receiver *receiver, size_t count) {
    uint8_t *buffer = receiver->buffer;
    size_t held = receiver->held -= count;
    for (size_t i = 0; i < held; i++) {
        buffer[i] = buffer[i + count];
    }
    priviot_wipe(buffer + held, count);
    receiver->delivered = 0;
}

void priviot_link_feed(priviot_receiver *receiver, uint8_t byte) {
    if (receiver->held == receiver->capacity) {
        drop(receiver, receiver->delivered ? receiver->delivered : 1);
    }
    receiver->buffer[receiver->held++] = byte;
}

bool priviot_link_next(priviot_receiver *receiver, priviot_packet *packet) {
    const uint8_t *buffer = receiver->buffer;
    if (receiver->delivered) {
        drop(receiver, receiver->delivered);
    }
    /* A false start costs one byte, so a real packet that began inside it is still found. */
    for (; receiver->held >= PRIVIOT_LINK_BYTES(0); drop(receiver, 1)) {
        uint8_t head[BODY];
        uint16_t body_bytes = (uint16_t)((unsigned)buffer[LENGTH] << 8 | buffer[LENGTH + 1]);
        write_head(head, buffer[KIND], body_bytes);
        if (!priviot_equal(head, buffer, BODY) ||
            body_bytes > receiver->capacity - PRIVIOT_LINK_BYTES(0)) {
            continue;
        }
        size_t packet_bytes = PRIVIOT_LINK_BYTES((size_t)body_bytes);
        if (receiver->held < packet_bytes) {
            return false;
        }
        /* The CRC of a message followed by its CRC is zero. */
        if (crc16(UINT16_MAX, buffer + KIND, packet_bytes - KIND) == 0) {
            packet->kind = buffer[KIND];
            packet->body = buffer + BODY;
            packet->body_bytes = body_bytes;
            receiver->delivered = packet_bytes;
            return true;
        }
    }
    return false;
}
