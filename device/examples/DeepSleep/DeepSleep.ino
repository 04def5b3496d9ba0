// An ESP32 or ESP8266 that wakes, seals one reading and sleeps. The open epoch waits in RTC
// memory, so flash is written once an epoch and not at every wake.
// NOT BUILT by the project's checks, which have no Espressif SDK.
//
//   priviot stream add light --field level:u16
//   priviot device add sleeper --stream light --image key.bin --slots 4 --slot-bytes 4096
//
// ESP32: add a data partition "priviot" of 16 KiB, and write key.bin there with esptool.
// ESP8266: choose a flash layout with a file system, leave it unused, and write key.bin at its
// start. Connect GPIO16 to RST.
#include <priviot.h>

const uint64_t SLEEP_MICROSECONDS = 60000000;
const uint8_t SLOTS = 4, SCHEMA_VERSION = 1;

#if defined(ESP32)
#include <esp_sleep.h>

RTC_DATA_ATTR priviot_sleep_state kept;

priviot_status wake(priviot_device *device) {
    return priviot_resume(device, &kept);
}

void sleepDeeply(priviot_device *device) {
    priviot_suspend(device, &kept);
    esp_deep_sleep(SLEEP_MICROSECONDS);
}
#elif defined(ESP8266)
// The first 32 blocks belong to the bootloader.
const uint32_t RTC_BLOCK = 32;

// RTC memory is reached through a copy here. The original must be gone before anything is sealed,
// or a reset would resume it a second time.
priviot_status wake(priviot_device *device) {
    priviot_sleep_state copy = {}, blank = {};
    if (!ESP.rtcUserMemoryRead(RTC_BLOCK, copy.words, sizeof copy) ||
        !ESP.rtcUserMemoryWrite(RTC_BLOCK, blank.words, sizeof blank)) {
        priviot_wipe(&copy, sizeof copy);
    }
    return priviot_resume(device, &copy);
}

void sleepDeeply(priviot_device *device) {
    priviot_sleep_state copy;
    priviot_suspend(device, &copy);
    ESP.rtcUserMemoryWrite(RTC_BLOCK, copy.words, sizeof copy);
    priviot_wipe(&copy, sizeof copy);
    ESP.deepSleep(SLEEP_MICROSECONDS);
}
#else
#error "This example is for ESP32 and ESP8266."
#endif

void put(uint8_t byte) {
    Serial.write(byte);
}

void setup() {
    Serial.begin(115200);
    const priviot_storage storage = PRIVIOT_BOARD_STORAGE(0, SLOTS);
    priviot_device device;
    priviot_init(&device, &storage, PRIVIOT_ASCON);
    // If this fails, as after a power cut, sealing opens a new epoch.
    wake(&device);

    uint16_t level = analogRead(A0);
    uint8_t payload[] = {SCHEMA_VERSION, lowByte(level), highByte(level)};
    uint8_t frame[PRIVIOT_FRAME_BYTES(sizeof payload)];
    size_t bytes;
    if (priviot_seal(&device, payload, sizeof payload, frame, sizeof frame, &bytes) == PRIVIOT_OK) {
        priviot_link_send(put, PRIVIOT_LINK_FRAME, frame, bytes);
        Serial.flush();
    }
    sleepDeeply(&device);
}

void loop() {}
