/* AES-128 encryption (FIPS 197). Round keys are made as they are needed, in 16 bytes of stack. */
#include "priviot_internal.h"

/* A table lookup takes constant time only where no cache stands before the flash. */
#if defined(__AVR__) || defined(PRIVIOT_AES_TABLE)
#ifdef __AVR__
#include <avr/pgmspace.h>
#define IN_FLASH PROGMEM
#define READ_FLASH(address) pgm_read_byte(address)
#else
#define IN_FLASH
#define READ_FLASH(address) (*(address))
#endif

static const uint8_t sbox[256] IN_FLASH = {
    0x63, 0x7c, 0x77, 0x7b, 0xf2, 0x6b, 0x6f, 0xc5, 0x30, 0x01, 0x67, 0x2b, 0xfe, 0xd7, 0xab, 0x76,
    0xca, 0x82, 0xc9, 0x7d, 0xfa, 0x59, 0x47, 0xf0, 0xad, 0xd4, 0xa2, 0xaf, 0x9c, 0xa4, 0x72, 0xc0,
    0xb7, 0xfd, 0x93, 0x26, 0x36, 0x3f, 0xf7, 0xcc, 0x34, 0xa5, 0xe5, 0xf1, 0x71, 0xd8, 0x31, 0x15,
    0x04, 0xc7, 0x23, 0xc3, 0x18, 0x96, 0x05, 0x9a, 0x07, 0x12, 0x80, 0xe2, 0xeb, 0x27, 0xb2, 0x75,
    0x09, 0x83, 0x2c, 0x1a, 0x1b, 0x6e, 0x5a, 0xa0, 0x52, 0x3b, 0xd6, 0xb3, 0x29, 0xe3, 0x2f, 0x84,
    0x53, 0xd1, 0x00, 0xed, 0x20, 0xfc, 0xb1, 0x5b, 0x6a, 0xcb, 0xbe, 0x39, 0x4a, 0x4c, 0x58, 0xcf,
    0xd0, 0xef, 0xaa, 0xfb, 0x43, 0x4d, 0x33, 0x85, 0x45, 0xf9, 0x02, 0x7f, 0x50, 0x3c, 0x9f, 0xa8,
    0x51, 0xa3, 0x40, 0x8f, 0x92, 0x9d, 0x38, 0xf5, 0xbc, 0xb6, 0xda, 0x21, 0x10, 0xff, 0xf3, 0xd2,
    0xcd, 0x0c, 0x13, 0xec, 0x5f, 0x97, 0x44, 0x17, 0xc4, 0xa7, 0x7e, 0x3d, 0x64, 0x5d, 0x19, 0x73,
    0x60, 0x81, 0x4f, 0xdc, 0x22, 0x2a, 0x90, 0x88, 0x46, 0xee, 0xb8, 0x14, 0xde, 0x5e, 0x0b, 0xdb,
    0xe0, 0x32, 0x3a, 0x0a, 0x49, 0x06, 0x24, 0x5c, 0xc2, 0xd3, 0xac, 0x62, 0x91, 0x95, 0xe4, 0x79,
    0xe7, 0xc8, 0x37, 0x6d, 0x8d, 0xd5, 0x4e, 0xa9, 0x6c, 0x56, 0xf4, 0xea, 0x65, 0x7a, 0xae, 0x08,
    0xba, 0x78, 0x25, 0x2e, 0x1c, 0xa6, 0xb4, 0xc6, 0xe8, 0xdd, 0x74, 0x1f, 0x4b, 0xbd, 0x8b, 0x8a,
    0x70, 0x3e, 0xb5, 0x66, 0x48, 0x03, 0xf6, 0x0e, 0x61, 0x35, 0x57, 0xb9, 0x86, 0xc1, 0x1d, 0x9e,
    0xe1, 0xf8, 0x98, 0x11, 0x69, 0xd9, 0x8e, 0x94, 0x9b, 0x1e, 0x87, 0xe9, 0xce, 0x55, 0x28, 0xdf,
    0x8c, 0xa1, 0x89, 0x0d, 0xbf, 0xe6, 0x42, 0x68, 0x41, 0x99, 0x2d, 0x0f, 0xb0, 0x54, 0xbb, 0x16};

static void substitute(uint8_t column[4]) {
    for (uint8_t i = 0; i < 4; i++) {
        column[i] = READ_FLASH(&sbox[column[i]]);
    }
}
#else
#define EACH_BYTE(byte) (UINT32_C(0x01010101) * (byte))

/* Spreads the lowest bit of each byte over that byte. */
static uint32_t masks(uint32_t bits) {
    bits &= EACH_BYTE(1);
    return (bits << 8) - bits;
}

/* Four products in GF(256) at once. */
static uint32_t multiply(uint32_t left, uint32_t right) {
    uint32_t product = 0;
    for (uint8_t bit = 0; bit < 8; bit++) {
        product ^= left & masks(right >> bit);
        left = (left & EACH_BYTE(0x7f)) << 1 ^ (masks(left >> 7) & EACH_BYTE(0x1b));
    }
    return product;
}

/* The S-box from its definition: the inverse, which is x^254, then an affine map. */
static void substitute(uint8_t column[4]) {
    uint32_t x = 0;
    for (uint8_t i = 4; i--;) {
        x = x << 8 | column[i];
    }
    uint32_t x2 = multiply(x, x), x3 = multiply(x2, x), x6 = multiply(x3, x3);
    uint32_t x12 = multiply(x6, x6), power = multiply(x12, x3);
    for (uint8_t squaring = 0; squaring < 4; squaring++) {
        power = multiply(power, power);
    }
    power = multiply(multiply(power, x12), x2);
    for (uint8_t i = 0; i < 4; i++, power >>= 8) {
        uint32_t inverse = power & 0xff;
        uint32_t sum = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4;
        column[i] = (uint8_t)(sum ^ sum >> 8 ^ 0x63);
    }
}
#endif

static uint8_t twice(uint8_t x) {
    return (uint8_t)(x << 1 ^ (-(x >> 7) & 0x1b));
}

static void next_round_key(uint8_t key[16], uint8_t constant) {
    uint8_t column[4] = {key[13], key[14], key[15], key[12]};
    substitute(column);
    column[0] ^= constant;
    for (uint8_t i = 0; i < 16; i++) {
        column[i & 3] = key[i] ^= column[i & 3];
    }
    priviot_wipe(column, sizeof column);
}

static void shift_rows(uint8_t block[16]) {
    for (uint8_t row = 1; row < 4; row++) {
        uint8_t *cell = block + row;
        for (uint8_t turn = 0; turn < row; turn++) {
            uint8_t first = cell[0];
            cell[0] = cell[4];
            cell[4] = cell[8];
            cell[8] = cell[12];
            cell[12] = first;
        }
    }
}

static void mix_column(uint8_t column[4]) {
    uint8_t first = column[0], all = first ^ column[1] ^ column[2] ^ column[3];
    for (uint8_t i = 0; i < 4; i++) {
        column[i] ^= all ^ twice(column[i] ^ (i < 3 ? column[i + 1] : first));
    }
}

static void add_round_key(uint8_t block[16], const uint8_t key[16]) {
    for (uint8_t i = 0; i < 16; i++) {
        block[i] ^= key[i];
    }
}

bool priviot_aes_encrypt(const uint8_t key[PRIVIOT_KEY_BYTES], uint8_t block[16]) {
    uint8_t round_key[16], constant = 1;
    priviot_copy(round_key, key, sizeof round_key);
    add_round_key(block, round_key);
    for (uint8_t round = 1; round <= 10; round++, constant = twice(constant)) {
        shift_rows(block);
        for (uint8_t *column = block; column != block + 16; column += 4) {
            substitute(column);
            if (round < 10) {
                mix_column(column);
            }
        }
        next_round_key(round_key, constant);
        add_round_key(block, round_key);
    }
    priviot_wipe(round_key, sizeof round_key);
    return true;
}

const priviot_aes_cipher priviot_aes_ccm = PRIVIOT_AES_CIPHER(priviot_aes_encrypt);
