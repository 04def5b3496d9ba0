/* The C library under any storage, any sleep state and any bytes on its serial port. */
#include "check.h"

enum { SLOTS = 3, SENDERS = 4, PAYLOAD_BYTES_MAX = 40 };

static const uint8_t *rest;
static size_t rest_bytes;
static priviot_device device;
static priviot_receiver *receiver;

static uint8_t take(void) { return rest_bytes ? (rest_bytes--, *rest++) : 0; }

/* Mostly with a right checksum, which the fuzzer would not guess. */
static void take_record(uint8_t record[PRIVIOT_RECORD_BYTES]) {
    uint8_t shape = take();
    make_record(record, device.cipher->id, shape % SENDERS, shape & 4 ? 0xfffffe : 0, take());
    for (unsigned changes = shape >> 3 & 7; changes; changes--) {
        uint8_t place = take() % PRIVIOT_RECORD_BYTES;
        record[place] = take();
    }
    if (shape < 0xc0) {
        priviot_record_checksum(record, record + RECORD_CHECKSUM);
    }
}

static void discard(uint8_t byte) { (void)byte; }

static void hear(uint8_t byte) { priviot_link_serve(&device, receiver, byte, discard); }

static void seal(void) {
    static const uint8_t payload[PAYLOAD_BYTES_MAX];
    size_t payload_bytes = take() % PAYLOAD_BYTES_MAX, capacity = take() % 80, frame_bytes;
    uint8_t *frame = malloc(capacity);
    priviot_status status =
        priviot_seal(&device, payload, payload_bytes, frame, capacity, &frame_bytes);
    if (status == PRIVIOT_OK ? frame_bytes > capacity : frame_bytes != 0) {
        abort();
    }
    free(frame);
}

static void sleep_and_wake(void) {
    priviot_sleep_state state;
    priviot_suspend(&device, &state);
    uint8_t shape = take();
    if (shape & 1) {
        state.bytes[shape >> 3] = take();
    }
    if (shape & 2) {
        priviot_record_checksum(state.bytes, state.bytes + RECORD_CHECKSUM);
    }
    priviot_resume(&device, &state);
    if (!all_bytes(&state, sizeof state, 0)) {
        abort();
    }
}

/* Each byte names a step, which takes what it needs from those after it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const priviot_storage storage = {memory_read, memory_write, 0, SLOTS};
    uint8_t buffer[PRIVIOT_LINK_BYTES(PRIVIOT_RECORD_BYTES)], record[PRIVIOT_RECORD_BYTES];
    priviot_receiver own = PRIVIOT_RECEIVER(buffer);
    receiver = &own;
    rest = data;
    rest_bytes = size;
    memset(memory, 0xff, sizeof memory);
    priviot_init(&device, &storage, take() & 1 ? PRIVIOT_AES_CCM : PRIVIOT_ASCON);
    while (rest_bytes) {
        uint8_t step = take(), number = step >> 3;
        switch (step & 7) {
        case 0:
            take_record(memory[number % SLOTS]);
            break;
        case 1:
            take_record(record);
            priviot_link_send(hear, PRIVIOT_LINK_PROVISION, record, sizeof record);
            break;
        case 2:
            priviot_link_send(hear, number & 3, data, (uint16_t)(take() % size));
            break;
        case 3:
            seal();
            break;
        case 4:
            sleep_and_wake();
            break;
        case 5:
            priviot_init(&device, &storage, device.cipher);
            break;
        default:
            do {
                hear(take());
            } while (number--);
        }
    }
    return 0;
}
