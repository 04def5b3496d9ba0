/* Seals sensor readings into priviot frames. C99, no heap, caller-owned buffers.
 * One device must not be used from two threads at once. device/README.md is the manual. */
#ifndef PRIVIOT_H
#define PRIVIOT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PRIVIOT_HEADER_BYTES 10
#define PRIVIOT_KEY_BYTES 16
#define PRIVIOT_TAG_BYTES_MAX 16
#define PRIVIOT_RECORD_BYTES 32
/* A buffer of this size holds the frame of a payload, whatever the tag length. */
#define PRIVIOT_FRAME_BYTES(payload_bytes)                                                         \
    (PRIVIOT_HEADER_BYTES + (payload_bytes) + PRIVIOT_TAG_BYTES_MAX)

/* The numbers travel in provisioning replies, so they never change. */
typedef uint8_t priviot_status;
enum {
    PRIVIOT_OK = 0,
    PRIVIOT_AGAIN = 1,          /* The job needs another step. */
    PRIVIOT_NO_KEY = 2,         /* Storage is blank or invalid: provision the device. */
    PRIVIOT_STORAGE_FAILED = 3, /* A hook failed, or a write did not read back. */
    PRIVIOT_EXHAUSTED = 4,      /* No epoch is left: rekey the device. */
    PRIVIOT_WRONG_CIPHER = 5,   /* The key was enrolled for another cipher. */
    PRIVIOT_TOO_LONG = 6,       /* The frame exceeds its buffer, or 65,535 bytes. */
    PRIVIOT_CIPHER_FAILED = 7,  /* A cipher hook failed. */
    PRIVIOT_NOT_RESUMED = 8,    /* The next frame opens a new epoch, as after a cold boot. */
    PRIVIOT_RANDOM_FAILED = 9   /* A salted frame got no random bytes. */
};

/* ---- Storage ---- */

/* At least two slots of one record each. A power cut during a write may leave anything in that
 * slot, but must not harm another: on flash, give each slot its own erase unit. A write must be
 * durable when it returns. A record of zeros destroys a key, and needs no erase on NOR flash. */
typedef struct priviot_storage {
    bool (*read)(uintptr_t place, uint8_t slot, uint8_t record[PRIVIOT_RECORD_BYTES]);
    bool (*write)(uintptr_t place, uint8_t slot, const uint8_t record[PRIVIOT_RECORD_BYTES]);
    uintptr_t place; /* Passed to the hooks: an address, a handle or a pointer. */
    uint8_t slots;
} priviot_storage;

/* Hooks for the chip that is being compiled for, where src/storage has them. On a microcontroller,
 * place 0 is its default area. Slots that would overlap the firmware fail, and write nothing. */
bool priviot_board_read(uintptr_t place, uint8_t slot, uint8_t record[PRIVIOT_RECORD_BYTES]);
bool priviot_board_write(uintptr_t place, uint8_t slot, const uint8_t record[PRIVIOT_RECORD_BYTES]);
#define PRIVIOT_BOARD_STORAGE(place, slots)                                                        \
    { priviot_board_read, priviot_board_write, (uintptr_t)(place), (slots) }

/* ESP-IDF only: a namespace in the default NVS partition, after nvs_flash_init. `name` is a string
 * that outlives the storage. */
bool priviot_nvs_read(uintptr_t place, uint8_t slot, uint8_t record[PRIVIOT_RECORD_BYTES]);
bool priviot_nvs_write(uintptr_t place, uint8_t slot, const uint8_t record[PRIVIOT_RECORD_BYTES]);
#define PRIVIOT_NVS_STORAGE(name)                                                                  \
    { priviot_nvs_read, priviot_nvs_write, (uintptr_t)(name), 2 }

/* ---- Ciphers ---- */

/* As stored in a record. */
enum {
    PRIVIOT_ID_ASCON_AEAD128 = 1,
    PRIVIOT_ID_AES_128_GCM = 2,
    PRIVIOT_ID_AES_128_CCM = 3,
    PRIVIOT_ID_ASCON_128_V1_2 = 4,
    PRIVIOT_ID_ELEPHANT = 5,
    PRIVIOT_ID_GIFT_COFB = 6,
    PRIVIOT_ID_GRAIN_128AEAD = 7,
    PRIVIOT_ID_ISAP = 8,
    PRIVIOT_ID_PHOTON_BEETLE = 9,
    PRIVIOT_ID_ROMULUS = 10,
    PRIVIOT_ID_SPARKLE = 11,
    PRIVIOT_ID_TINYJAMBU = 12,
    PRIVIOT_ID_XOODYAK = 13
};

struct priviot_job;
typedef struct priviot_cipher {
    priviot_status (*step)(struct priviot_job *job, uint8_t rounds);
    uint8_t id;
} priviot_cipher;

extern const priviot_cipher priviot_ascon;
#define PRIVIOT_ASCON (&priviot_ascon)

/* AES-128-CCM over a function that encrypts one block in place, such as a peripheral's driver:
 *     static const priviot_aes_cipher aes = PRIVIOT_AES_CIPHER(my_block);  // pass &aes.cipher */
typedef struct {
    priviot_cipher cipher;
    bool (*encrypt)(const uint8_t key[PRIVIOT_KEY_BYTES], uint8_t block[16]);
} priviot_aes_cipher;
priviot_status priviot_ccm_step(struct priviot_job *job, uint8_t rounds);
#define PRIVIOT_AES_CIPHER(encrypt)                                                                \
    { {priviot_ccm_step, PRIVIOT_ID_AES_128_CCM}, (encrypt) }

/* The same, with AES in software. */
extern const priviot_aes_cipher priviot_aes_ccm;
#define PRIVIOT_AES_CCM (&priviot_aes_ccm.cipher)

/* Any other cipher, through NIST's signature. It seals in one step:
 *     static const priviot_nist_cipher gift =
 *         PRIVIOT_NIST_CIPHER(PRIVIOT_ID_GIFT_COFB, crypto_aead_encrypt);  // pass &gift.cipher */
typedef struct {
    priviot_cipher cipher;
    int (*encrypt)(unsigned char *c, unsigned long long *clen, const unsigned char *m,
                   unsigned long long mlen, const unsigned char *ad, unsigned long long adlen,
                   const unsigned char *nsec, const unsigned char *npub, const unsigned char *k);
} priviot_nist_cipher;
priviot_status priviot_nist_step(struct priviot_job *job, uint8_t rounds);
#define PRIVIOT_NIST_CIPHER(id, encrypt)                                                           \
    { {priviot_nist_step, (id)}, (encrypt) }
/* Such a cipher seals a longer payload only from a buffer outside the frame. */
#define PRIVIOT_NIST_IN_PLACE_BYTES_MAX 64

/* ---- Sealing. The members of these structures are private. ---- */

#ifdef __AVR__
typedef uint8_t priviot_word;
#else
typedef uint32_t priviot_word;
#endif

typedef union {
    uint8_t bytes[PRIVIOT_KEY_BYTES];
    priviot_word words[PRIVIOT_KEY_BYTES / sizeof(priviot_word)];
} priviot_key;

typedef struct {
    const priviot_storage *storage;
    const priviot_cipher *cipher;
    uint8_t header[PRIVIOT_HEADER_BYTES]; /* Of the next frame. */
    uint8_t last_index[2];
    uint8_t tag_bytes; /* Zero while no epoch is open. */
    priviot_key frame_key;
} priviot_device;

/* One frame being sealed. It needs nothing more from its device. */
typedef struct priviot_job {
    const priviot_cipher *cipher; /* Null once the job has ended. */
    const uint8_t *in;
    uint8_t *out;
    uint16_t bytes_left;
    uint8_t tag_bytes;
    uint8_t stage;
    uint8_t rounds_left;
    priviot_key key;
    union {
        uint8_t bytes[40];
        priviot_word words[40 / sizeof(priviot_word)];
    } state;
} priviot_job;

/* Touches no storage. `storage` and `cipher` must outlive `device`. */
void priviot_init(priviot_device *device, const priviot_storage *storage,
                  const priviot_cipher *cipher);

/* Opens an epoch if none is open, which is the only time that sealing writes to storage. Sealing
 * calls it; call it earlier to choose when to wait. */
priviot_status priviot_prepare(priviot_device *device);

/* `payload` is either `frame + PRIVIOT_HEADER_BYTES` or outside `frame`. On failure
 * `*frame_bytes` is zero. */
priviot_status priviot_seal(priviot_device *device, const uint8_t *payload, size_t payload_bytes,
                            uint8_t *frame, size_t frame_capacity, size_t *frame_bytes);

/* Takes the frame's index, and leaves the cipher's work to priviot_seal_step. Both buffers must
 * stay untouched until a step returns something other than PRIVIOT_AGAIN. */
priviot_status priviot_seal_begin(priviot_device *device, priviot_job *job, const uint8_t *payload,
                                  size_t payload_bytes, uint8_t *frame, size_t frame_capacity,
                                  size_t *frame_bytes);

/* Runs up to `rounds` Ascon rounds (at least one), or one AES block. The last step wipes the
 * job's secrets. Send the frame only after PRIVIOT_OK. */
priviot_status priviot_seal_step(priviot_job *job, uint8_t rounds);

/* Clears memory in a way that the compiler keeps: for readings, and for abandoned jobs. */
void priviot_wipe(void *memory, size_t bytes);

/* ---- Salted frames, for a key that may be loaded twice, or storage that may be restored ---- */

#define PRIVIOT_SALT_BYTES 18
#define PRIVIOT_SALTED_FRAME_BYTES(payload_bytes)                                                  \
    (PRIVIOT_SALT_BYTES + PRIVIOT_FRAME_BYTES(payload_bytes))

/* One for each device. `random` must differ between boards and between boots, as a hardware
 * generator does. The other members are private. */
typedef struct {
    bool (*random)(uint8_t *bytes, size_t count);
    uint8_t run[8];
    bool has_run;
} priviot_salter;
#define PRIVIOT_SALTER(random)                                                                     \
    { (random), {0}, false }

/* As priviot_seal, under a key of the frame's own. `payload` is either
 * `frame + PRIVIOT_HEADER_BYTES + PRIVIOT_SALT_BYTES` or outside `frame`. */
priviot_status priviot_seal_salted(priviot_device *device, priviot_salter *salter,
                                   const uint8_t *payload, size_t payload_bytes, uint8_t *frame,
                                   size_t frame_capacity, size_t *frame_bytes);

/* ---- Deep sleep ---- */

typedef union {
    uint8_t bytes[PRIVIOT_RECORD_BYTES];
    uint32_t words[PRIVIOT_RECORD_BYTES / 4];
} priviot_sleep_state;

/* Moves the open epoch from `device` to RAM that survives sleep. Never put `state` in flash, and
 * never keep a copy: resuming one state twice repeats nonces. */
void priviot_suspend(priviot_device *device, priviot_sleep_state *state);

/* Moves it back if it is intact and agrees with storage. Always wipes `state`. */
priviot_status priviot_resume(priviot_device *device, priviot_sleep_state *state);

/* ---- Provisioning ---- */

/* Replaces the device's key. The record of the sender that is stored already changes nothing. */
priviot_status priviot_provision(priviot_device *device,
                                 const uint8_t record[PRIVIOT_RECORD_BYTES]);

/* ---- Serial and raw-LoRa link: preamble (4), header (4), body, CRC (2) ---- */

#define PRIVIOT_LINK_BYTES(body_bytes) ((body_bytes) + 10)
enum { PRIVIOT_LINK_FRAME = 1, PRIVIOT_LINK_PROVISION = 2, PRIVIOT_LINK_REPLY = 3 };

typedef void (*priviot_put)(uint8_t byte);
void priviot_link_send(priviot_put put, uint8_t kind, const uint8_t *body, uint16_t body_bytes);

typedef struct {
    uint8_t *buffer;
    size_t capacity;
    size_t held;
    size_t delivered;
} priviot_receiver;
/* `buffer` is an array of PRIVIOT_LINK_BYTES(longest body). Longer packets are skipped. */
#define PRIVIOT_RECEIVER(buffer)                                                                   \
    { (buffer), sizeof(buffer), 0, 0 }

typedef struct {
    const uint8_t *body; /* Valid until the next call with its receiver. */
    uint16_t body_bytes;
    uint8_t kind;
} priviot_packet;

/* After each byte, call priviot_link_next until it returns false. */
void priviot_link_feed(priviot_receiver *receiver, uint8_t byte);
bool priviot_link_next(priviot_receiver *receiver, priviot_packet *packet);

/* Takes one byte from the serial port, and answers `priviot device add --serial`. The receiver
 * holds PRIVIOT_LINK_BYTES(PRIVIOT_RECORD_BYTES). Whoever can write to the port can replace the
 * key, so never feed it from a radio. */
void priviot_link_serve(priviot_device *device, priviot_receiver *receiver, uint8_t byte,
                        priviot_put put);

#ifdef __cplusplus
}
#endif
#endif
