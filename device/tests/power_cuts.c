/* Boots one device many times, and cuts its power inside its storage writes.
 *
 *   power_cuts eeprom|flash SLOTS SEED CUTS < record > packets
 *
 * It checks the device and its storage. Whoever reads the frames checks their headers and tags. */
#include <setjmp.h>

#include "check.h"

/* An epoch writes its successor, destroys its own record, and perhaps the remains of a cut. */
enum { WRITES_TRACKED = 3, STEPS_MAX = 2 * PRIVIOT_RECORD_BYTES, NEVER = 1000 };

static jmp_buf power_lost;
static bool flash, was_cut[WRITES_TRACKED][STEPS_MAX];
static unsigned writes, cut_write, cut_step, cuts, wear[SLOTS_MAX];
static priviot_sleep_state kept;

static uint8_t noise(void) {
    return (uint8_t)random_below(256);
}

static void cut_power(void) {
    was_cut[cut_write][cut_step] = true;
    cuts++;
    longjmp(power_lost, 1);
}

/* Each byte is erased and then written; a cut leaves it with any value. */
static void write_eeprom(uint8_t *cells, const uint8_t *record, unsigned stop) {
    for (unsigned step = 0; step < STEPS_MAX; step++) {
        cells[step / 2] = step % 2 ? record[step / 2] : 0xff;
        if (step == stop) {
            cells[step / 2] = random_below(2) ? noise() : cells[step / 2];
            cut_power();
        }
    }
}

/* A cut erase raises some bits all over the sector. A cut program lowers only some. */
static void write_flash(uint8_t *cells, const uint8_t *record, unsigned stop) {
    bool erase_cut = stop < PRIVIOT_RECORD_BYTES;
    for (unsigned i = 0; record[0] && i < PRIVIOT_RECORD_BYTES; i++) {
        cells[i] |= !erase_cut ? 0xff : random_below(PRIVIOT_RECORD_BYTES) < stop ? noise() : 0;
    }
    if (erase_cut) {
        cut_power();
    }
    for (unsigned i = 0; i < PRIVIOT_RECORD_BYTES; i++) {
        bool torn = PRIVIOT_RECORD_BYTES + i == stop;
        cells[i] &= torn && random_below(2) ? record[i] | noise() : record[i];
        if (torn) {
            cut_power();
        }
    }
}

static bool write_until_cut(uintptr_t place, uint8_t slot, const uint8_t *record) {
    (void)place;
    wear[slot]++;
    (flash ? write_flash : write_eeprom)(memory[slot], record,
                                         writes++ == cut_write ? cut_step : NEVER);
    return true;
}

static void put(uint8_t byte) {
    putchar(byte);
}

/* When an epoch opens, no key of that epoch or an earlier one may be left, whole or torn. */
static void check_only_successor_stored(const priviot_storage *storage, const uint8_t *frame) {
    uint8_t successor[EPOCH_BYTES], used = 0;
    memcpy(successor, frame + HEADER_EPOCH, EPOCH_BYTES);
    priviot_increment(successor, EPOCH_BYTES);
    for (uint8_t slot = 0; slot < storage->slots; slot++) {
        if (!all_bytes(memory[slot], PRIVIOT_RECORD_BYTES, memory[slot][0])) {
            used++;
            CHECK(priviot_record_intact(memory[slot], FORMAT_RECORD));
            CHECK(!memcmp(memory[slot] + RECORD_EPOCH, successor, EPOCH_BYTES));
        }
    }
    CHECK(used == 1);
}

static void boot(const priviot_storage *storage) {
    priviot_device device;
    memset(&device, noise(), sizeof device);
    priviot_init(&device, storage, PRIVIOT_ASCON);
    /* Retained RAM may have decayed, or be ignored now and found again at a later boot. */
    if (random_below(8) == 0) {
        kept.bytes[random_below(sizeof kept)] ^= noise();
    }
    if (random_below(4)) {
        priviot_resume(&device, &kept);
    }
    for (unsigned left = 1 + random_below(4); left--;) {
        uint8_t payload[] = {1, noise()}, frame[PRIVIOT_FRAME_BYTES(sizeof payload)];
        size_t bytes;
        CHECK(priviot_seal(&device, payload, sizeof payload, frame, sizeof frame, &bytes) ==
              PRIVIOT_OK);
        if (frame[HEADER_INDEX + 1] == 0) {
            check_only_successor_stored(storage, frame);
        }
        priviot_link_send(put, PRIVIOT_LINK_FRAME, frame, (uint16_t)bytes);
    }
    if (random_below(2)) {
        priviot_suspend(&device, &kept);
    }
}

static void boot_until_cut(const priviot_storage *storage, unsigned write) {
    writes = 0;
    cut_write = write;
    cut_step = random_below(STEPS_MAX);
    if (!setjmp(power_lost)) {
        boot(storage);
    }
}

int main(int count, char **arguments) {
    CHECK(count == 5);
    flash = !strcmp(arguments[1], "flash");
    priviot_storage storage = {memory_read, write_until_cut, 0, (uint8_t)atoi(arguments[2])};
    seed = strtoull(arguments[3], NULL, 10);
    memset(memory, 0xff, sizeof memory);
    CHECK(storage.slots <= SLOTS_MAX && fread(memory[0], PRIVIOT_RECORD_BYTES, 1, stdin));

    for (unsigned wanted = (unsigned)atoi(arguments[4]); cuts < wanted;) {
        boot_until_cut(&storage, random_below(8) ? random_below(WRITES_TRACKED) : NEVER);
    }
    boot_until_cut(&storage, NEVER);

    CHECK(all_bytes(was_cut, sizeof was_cut, true));
    for (uint8_t slot = 1; slot < storage.slots; slot++) {
        CHECK(wear[slot] < wear[0] * 5 / 4 && wear[0] < wear[slot] * 5 / 4);
    }
    return EXIT_SUCCESS;
}
