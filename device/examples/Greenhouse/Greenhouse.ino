// A greenhouse robot on an Uno. It drives two motors, and seals a reading every second, a few
// rounds at a time so that the motors are never kept waiting. docs/guides/own-board.md makes the stream
// and greenhouse.h. Flash this sketch, then give it a key:
//
//   priviot device add robot-1 --stream greenhouse --serial /dev/ttyACM0
#include <priviot.h>

#include "greenhouse.h"

#ifndef REPORT_MS
#define REPORT_MS 1000
#endif

const uint8_t LEFT_PWM = 9, RIGHT_PWM = 10, LEFT_REVERSE = 7, RIGHT_REVERSE = 8, BUMPER = 4;
const uint8_t CRUISE_SPEED = 200;

const priviot_storage storage = PRIVIOT_BOARD_STORAGE(0, 16);
priviot_device device;
uint8_t requestBuffer[PRIVIOT_LINK_BYTES(PRIVIOT_RECORD_BYTES)];
priviot_receiver requests = PRIVIOT_RECEIVER(requestBuffer);

greenhouse_row row;
priviot_job job;
uint8_t frame[PRIVIOT_FRAME_BYTES(GREENHOUSE_PAYLOAD_BYTES(1))];
size_t frameBytes;
priviot_status status = PRIVIOT_OK;
unsigned long reportedAt;

void put(uint8_t byte) {
    Serial.write(byte);
}

// Turns on the spot while the bumper is pressed.
void driveMotors() {
    row.left_reverse = digitalRead(BUMPER) == LOW;
    row.left_speed = row.right_speed = row.left_reverse ? CRUISE_SPEED / 2 : CRUISE_SPEED;
    digitalWrite(LEFT_REVERSE, row.left_reverse);
    digitalWrite(RIGHT_REVERSE, row.right_reverse);
    analogWrite(LEFT_PWM, row.left_speed);
    analogWrite(RIGHT_PWM, row.right_speed);
}

// Analogue sensors with linear outputs. Put your own drivers here.
void readSensors() {
    row.co2 = 400 + 4 * analogRead(A0);
    row.temperature = 5 * analogRead(A1);
    row.humidity = 9 * analogRead(A2);
    row.uv = analogRead(A3);
    row.battery = 10 * analogRead(A4);
}

void setup() {
    Serial.begin(115200);
    pinMode(BUMPER, INPUT_PULLUP);
    pinMode(LEFT_REVERSE, OUTPUT);
    pinMode(RIGHT_REVERSE, OUTPUT);
    pinMode(LED_BUILTIN, OUTPUT);
    priviot_init(&device, &storage, PRIVIOT_ASCON);
}

void loop() {
    driveMotors();
    while (Serial.available()) {
        priviot_link_serve(&device, &requests, Serial.read(), put);
    }
    if (status == PRIVIOT_AGAIN) {
        status = priviot_seal_step(&job, 4);
        if (status == PRIVIOT_OK) {
            priviot_link_send(put, PRIVIOT_LINK_FRAME, frame, frameBytes);
        }
    } else if (millis() - reportedAt >= REPORT_MS) {
        reportedAt = millis();
        readSensors();
        uint8_t *payload = frame + PRIVIOT_HEADER_BYTES;
        size_t bytes = greenhouse_pack(payload, GREENHOUSE_PAYLOAD_BYTES(1), &row, 1);
        // Once an epoch, this call waits for the EEPROM.
        status =
            priviot_seal_begin(&device, &job, payload, bytes, frame, sizeof frame, &frameBytes);
        // The LED shows that the device has no key, or cannot store one.
        digitalWrite(LED_BUILTIN, status != PRIVIOT_OK);
        if (status == PRIVIOT_OK) {
            status = PRIVIOT_AGAIN;
        }
    }
}
