/* What the library refuses, wipes and recovers from. */
#include "check.h"
#include "mbedtls_ciphers.h"

static priviot_storage storage;
static priviot_device device;
static uint8_t frame[UINT16_MAX + 1], record[PRIVIOT_RECORD_BYTES];
static size_t frame_bytes;

static void start(const priviot_cipher *cipher, uint32_t epoch, uint8_t last_index) {
    storage = (priviot_storage){memory_read, memory_write, 0, 3};
    memset(memory, 0xff, sizeof memory);
    make_record(record, cipher->id, 7, epoch, last_index);
    memcpy(memory[0], record, sizeof record);
    priviot_init(&device, &storage, cipher);
}

static priviot_status seal_in_place(size_t bytes, size_t capacity) {
    memset(frame + PRIVIOT_HEADER_BYTES, 5, 100);
    priviot_status status =
        priviot_seal(&device, frame + PRIVIOT_HEADER_BYTES, bytes, frame, capacity, &frame_bytes);
    CHECK((status == PRIVIOT_OK) == (frame_bytes != 0));
    return status;
}

static priviot_status seal(void) {
    return seal_in_place(20, sizeof frame);
}

static bool seals_at(uint8_t epoch, uint8_t index) {
    return seal() == PRIVIOT_OK && frame[7] == epoch && frame[9] == index;
}

static bool holds_no_key(void) {
    return all_bytes(&device.frame_key, sizeof device.frame_key, 0);
}

static void invalid_storage_refuses(void) {
    for (unsigned bit = 0; bit < 8 * PRIVIOT_RECORD_BYTES; bit++) {
        start(PRIVIOT_ASCON, 0, 9);
        memory[0][bit / 8] ^= (uint8_t)(1 << bit % 8);
        CHECK(seal() == PRIVIOT_NO_KEY);
    }
    memset(memory, 0, sizeof memory);
    CHECK(seal() == PRIVIOT_NO_KEY);
    start(PRIVIOT_ASCON, 0, 9);
    make_record(memory[2], PRIVIOT_ID_ASCON_AEAD128, 8, 50, 9);
    CHECK(seal() == PRIVIOT_NO_KEY);
    start(PRIVIOT_ASCON, 0, 9);
    storage.slots = 1;
    CHECK(seal() == PRIVIOT_STORAGE_FAILED);
    start(PRIVIOT_AES_CCM, 0, 9);
    priviot_init(&device, &storage, PRIVIOT_ASCON);
    CHECK(seal() == PRIVIOT_WRONG_CIPHER && !memcmp(memory[0], record, sizeof record));
}

static unsigned calls_until_fault;

static bool read_with_fault(uintptr_t place, uint8_t slot, uint8_t *bytes) {
    return calls_until_fault-- && memory_read(place, slot, bytes);
}

static bool write_with_fault(uintptr_t place, uint8_t slot, const uint8_t *bytes) {
    return calls_until_fault-- && memory_write(place, slot, bytes);
}

static bool write_that_lies(uintptr_t place, uint8_t slot, const uint8_t *bytes) {
    return !calls_until_fault-- || memory_write(place, slot, bytes);
}

static void failed_storage_refuses_until_it_works(void) {
    const priviot_storage faulty[] = {{read_with_fault, memory_write, 0, 3},
                                      {memory_read, write_with_fault, 0, 3},
                                      {memory_read, write_that_lies, 0, 3}};
    const unsigned calls[] = {7, 2, 2};
    for (unsigned kind = 0; kind < 3; kind++) {
        for (unsigned call = 0; call < calls[kind]; call++) {
            start(PRIVIOT_ASCON, 0, 9);
            storage = faulty[kind];
            calls_until_fault = call;
            CHECK(seal() == PRIVIOT_STORAGE_FAILED && holds_no_key());
            CHECK(seal() == PRIVIOT_OK);
        }
    }
}

static void epochs_end_and_run_out(void) {
    start(PRIVIOT_ASCON, 0xfffffd, 1);
    CHECK(priviot_prepare(&device) == PRIVIOT_OK && priviot_prepare(&device) == PRIVIOT_OK);
    CHECK(seals_at(0xfd, 0) && !holds_no_key() && seals_at(0xfd, 1) && holds_no_key());
    CHECK(seals_at(0xfe, 0) && seals_at(0xfe, 1) && seal() == PRIVIOT_EXHAUSTED);
    priviot_init(&device, &storage, PRIVIOT_ASCON);
    CHECK(seal() == PRIVIOT_EXHAUSTED && holds_no_key());
}

static void a_frame_that_is_too_long_takes_no_index(void) {
    start(PRIVIOT_ASCON, 0, 9);
    CHECK(seal_in_place(20, 45) == PRIVIOT_TOO_LONG);
    CHECK(seal_in_place(65510, sizeof frame) == PRIVIOT_TOO_LONG);
    CHECK(seal_in_place(SIZE_MAX, SIZE_MAX) == PRIVIOT_TOO_LONG);
    CHECK(seal_in_place(65509, sizeof frame) == PRIVIOT_OK && frame[9] == 0);
}

static void a_finished_job_holds_no_secret(void) {
    priviot_job job;
    start(PRIVIOT_ASCON, 0, 9);
    CHECK(priviot_seal_begin(&device, &job, record, 16, frame, 42, &frame_bytes) == PRIVIOT_OK);
    unsigned steps = 1;
    for (; priviot_seal_step(&job, 0) == PRIVIOT_AGAIN; steps++) {
    }
    CHECK(steps == 12 + 1 + 8 + 12 + 1 && priviot_seal_step(&job, 1) == PRIVIOT_CIPHER_FAILED);
    CHECK(all_bytes(&job.key, sizeof job.key, 0) && all_bytes(&job.state, sizeof job.state, 0));
}

static void sleep_resumes_once_and_only_with_its_storage(void) {
    priviot_sleep_state kept, stale;
    start(PRIVIOT_ASCON, 0, 9);
    CHECK(seals_at(0, 0));
    priviot_suspend(&device, &kept);
    CHECK(holds_no_key() && priviot_resume(&device, &kept) == PRIVIOT_OK && seals_at(0, 1));
    CHECK(all_bytes(&kept, sizeof kept, 0));
    priviot_init(&device, &storage, PRIVIOT_ASCON);
    CHECK(priviot_resume(&device, &kept) == PRIVIOT_NOT_RESUMED && seals_at(1, 0));

    priviot_suspend(&device, &stale);
    CHECK(seals_at(2, 0));
    priviot_suspend(&device, &kept);
    CHECK(priviot_resume(&device, &stale) == PRIVIOT_NOT_RESUMED);
    for (unsigned byte = 0; byte < sizeof kept; byte++) {
        stale = kept;
        stale.bytes[byte] ^= 4;
        CHECK(priviot_resume(&device, &stale) == PRIVIOT_NOT_RESUMED);
    }
    make_record(record, PRIVIOT_ID_ASCON_AEAD128, 8, 3, 9);
    CHECK(priviot_provision(&device, record) == PRIVIOT_OK);
    CHECK(priviot_resume(&device, &kept) == PRIVIOT_NOT_RESUMED && holds_no_key());
}

static void provisioning_never_turns_a_chain_back(void) {
    start(PRIVIOT_ASCON, 0, 0);
    CHECK(seals_at(0, 0) && priviot_provision(&device, record) == PRIVIOT_OK && seals_at(1, 0));
    make_record(record, PRIVIOT_ID_AES_128_CCM, 8, 0, 9);
    CHECK(priviot_provision(&device, record) == PRIVIOT_WRONG_CIPHER);
    record[RECORD_CIPHER] = PRIVIOT_ID_ASCON_AEAD128;
    CHECK(priviot_provision(&device, record) == PRIVIOT_NO_KEY && seals_at(2, 0));
    make_record(record, PRIVIOT_ID_ASCON_AEAD128, 8, 0, 9);
    CHECK(priviot_provision(&device, record) == PRIVIOT_OK && seals_at(0, 0) && frame[4] == 8);
}

static void interrupted_provisioning_leaves_no_used_epoch_and_can_be_repeated(void) {
    for (unsigned write = 0; write < 2; write++) {
        start(PRIVIOT_ASCON, 0, 9);
        CHECK(seals_at(0, 0));
        make_record(record, PRIVIOT_ID_ASCON_AEAD128, 8, 0, 9);
        storage.write = write_with_fault;
        calls_until_fault = write;
        CHECK(priviot_provision(&device, record) == PRIVIOT_STORAGE_FAILED);
        CHECK(write ? seal() == PRIVIOT_NO_KEY : seals_at(1, 0));
        CHECK(priviot_provision(&device, record) == PRIVIOT_OK && seals_at(0, 0) && frame[4] == 8);
    }
}

static bool aes_with_fault(const uint8_t key[16], uint8_t block[16]) {
    return calls_until_fault-- && outside_aes(key, block);
}

static void a_peripheral_gives_the_same_frame_or_none(void) {
    static const priviot_aes_cipher peripheral = PRIVIOT_AES_CIPHER(aes_with_fault);
    uint8_t expected[46];
    start(PRIVIOT_AES_CCM, 0, 9);
    CHECK(seal() == PRIVIOT_OK);
    memcpy(expected, frame, sizeof expected);
    /* Two blocks derive the keys, and six seal 20 bytes. */
    for (unsigned call = 0; call <= 8; call++) {
        start(&peripheral.cipher, 0, 9);
        calls_until_fault = call;
        CHECK(seal() == (call < 8 ? PRIVIOT_CIPHER_FAILED : PRIVIOT_OK));
    }
    CHECK(!memcmp(expected, frame, sizeof expected));
}

static void a_nist_cipher_keeps_to_its_buffers(void) {
    static const priviot_nist_cipher gcm = PRIVIOT_NIST_CIPHER(PRIVIOT_ID_AES_128_GCM, outside_gcm),
                                     misnamed =
                                         PRIVIOT_NIST_CIPHER(PRIVIOT_ID_ELEPHANT, outside_gcm);
    start(&gcm.cipher, 0, 9);
    CHECK(seal_in_place(PRIVIOT_NIST_IN_PLACE_BYTES_MAX, sizeof frame) == PRIVIOT_OK);
    CHECK(seal_in_place(PRIVIOT_NIST_IN_PLACE_BYTES_MAX + 1, sizeof frame) == PRIVIOT_TOO_LONG);
    start(&misnamed.cipher, 0, 9);
    CHECK(seal() == PRIVIOT_CIPHER_FAILED && !memcmp(memory[0], record, sizeof record));
}

static void put(uint8_t byte) {
    frame[frame_bytes++] = byte;
}

static void the_link_finds_every_whole_packet_in_noise(void) {
    enum { PACKETS = 200 };
    frame_bytes = 0;
    for (unsigned number = 0; number < PACKETS; number++) {
        size_t broken = frame_bytes;
        priviot_link_send(put, 0, memory[0], (uint16_t)random_below(60));
        if (random_below(2)) {
            frame[broken + random_below((uint32_t)(frame_bytes - broken))] ^= 0x10;
        } else {
            frame_bytes -= 2 + random_below((uint32_t)(frame_bytes - broken - 1));
        }
        priviot_link_send(put, PRIVIOT_LINK_FRAME, &(uint8_t){(uint8_t)number}, 1);
    }
    uint8_t buffer[PRIVIOT_LINK_BYTES(40)] = {0};
    priviot_receiver receiver = PRIVIOT_RECEIVER(buffer);
    priviot_packet packet;
    unsigned found = 0;
    for (size_t i = 0; i < frame_bytes + sizeof buffer; i++) {
        priviot_link_feed(&receiver, i < frame_bytes ? frame[i] : 0);
        for (; priviot_link_next(&receiver, &packet); found++) {
            CHECK(packet.kind == PRIVIOT_LINK_FRAME && packet.body[0] == found);
        }
    }
    CHECK(found == PACKETS && all_bytes(buffer, sizeof buffer, 0));
}

int main(void) {
    invalid_storage_refuses();
    failed_storage_refuses_until_it_works();
    epochs_end_and_run_out();
    a_frame_that_is_too_long_takes_no_index();
    a_finished_job_holds_no_secret();
    sleep_resumes_once_and_only_with_its_storage();
    provisioning_never_turns_a_chain_back();
    interrupted_provisioning_leaves_no_used_epoch_and_can_be_repeated();
    a_peripheral_gives_the_same_frame_or_none();
    a_nist_cipher_keeps_to_its_buffers();
    the_link_finds_every_whole_packet_in_noise();
    return EXIT_SUCCESS;
}
