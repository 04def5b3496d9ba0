/* The greenhouse robot under FreeRTOS on an Uno. A motor task runs every 8 ms above the sealing
 * pipeline, which it suspends while pin 2 is grounded. The key comes as an EEPROM image. */
#include <avr/io.h>
#include <avr/sleep.h>

#include "board.h"
#include "greenhouse.h"
#include "priviot_pipeline.h"

#ifndef REPORT_MS
#define REPORT_MS 1000
#endif

enum { PIPELINE_PRIORITY = 1, MOTOR_PRIORITY = 4, MOTOR_PERIOD_MS = 8, CRUISE_SPEED = 200 };
enum { PAUSE = PD2, BUMPER = PD4, LEFT_REVERSE = PD7, RIGHT_REVERSE = PB0, LED = PB5 };

static priviot_device device;
static priviot_pipeline pipeline;

static uint16_t read_analogue(uint8_t channel) {
    ADMUX = _BV(REFS0) | channel;
    ADCSRA = _BV(ADEN) | _BV(ADSC) | _BV(ADPS2) | _BV(ADPS1) | _BV(ADPS0);
    loop_until_bit_is_clear(ADCSRA, ADSC);
    return ADC;
}

/* Analogue sensors with linear outputs. Put your own drivers here. */
static size_t sample(uint8_t *payload) {
    greenhouse_row row;
    row.co2 = 400 + 4 * read_analogue(0);
    row.temperature = (int16_t)(5 * read_analogue(1));
    row.humidity = 9 * read_analogue(2);
    row.uv = read_analogue(3);
    row.battery = 10 * read_analogue(4);
    row.left_speed = OCR1AL;
    row.right_speed = OCR1BL;
    row.left_reverse = bit_is_set(PORTD, LEFT_REVERSE);
    row.right_reverse = bit_is_set(PORTB, RIGHT_REVERSE);
    return greenhouse_pack(payload, PRIVIOT_PIPELINE_PAYLOAD_BYTES, &row, 1);
}

static void emit(priviot_status status, const uint8_t *frame, size_t frame_bytes) {
    if (status == PRIVIOT_OK) {
        priviot_link_send(board_put, PRIVIOT_LINK_FRAME, frame, frame_bytes);
    } else {
        PORTB |= _BV(LED);
    }
}

static void motor_task(void *unused) {
    (void)unused;
    TickType_t woken = xTaskGetTickCount();
    for (bool paused = false;;) {
        (void)xTaskDelayUntil(&woken, pdMS_TO_TICKS(MOTOR_PERIOD_MS));
        /* Turns on the spot while the bumper is pressed. */
        if (bit_is_clear(PIND, BUMPER)) {
            PORTD |= _BV(LEFT_REVERSE);
            OCR1A = OCR1B = CRUISE_SPEED / 2;
        } else {
            PORTD &= (uint8_t)~_BV(LEFT_REVERSE);
            OCR1A = OCR1B = CRUISE_SPEED;
        }
        if (paused != bit_is_clear(PIND, PAUSE)) {
            paused = !paused;
            (paused ? priviot_pipeline_suspend : priviot_pipeline_resume)(&pipeline);
        }
    }
}

void vApplicationIdleHook(void) {
    sleep_mode();
}

void vApplicationGetIdleTaskMemory(StaticTask_t **task, StackType_t **stack,
                                   configSTACK_DEPTH_TYPE *depth) {
    static StaticTask_t idle_task;
    static StackType_t idle_stack[configMINIMAL_STACK_SIZE];
    *task = &idle_task;
    *stack = idle_stack;
    *depth = configMINIMAL_STACK_SIZE;
}

int main(void) {
    static StaticTask_t motor;
    static StackType_t motor_stack[MOTOR_STACK];
    board_start();
    DDRB = _BV(RIGHT_REVERSE) | _BV(PB1) | _BV(PB2) | _BV(LED);
    DDRD = _BV(LEFT_REVERSE);
    PORTD = _BV(PAUSE) | _BV(BUMPER);
    /* 8-bit PWM on pins 9 and 10. */
    TCCR1A = _BV(COM1A1) | _BV(COM1B1) | _BV(WGM10);
    TCCR1B = _BV(WGM12) | _BV(CS11) | _BV(CS10);

    priviot_init(&device, &board_storage, PRIVIOT_ASCON);
    pipeline.config.device = &device;
    pipeline.config.sample = sample;
    pipeline.config.emit = emit;
    pipeline.config.period_ticks = pdMS_TO_TICKS(REPORT_MS);
    pipeline.config.priority = PIPELINE_PRIORITY;
    priviot_pipeline_start(&pipeline);
    xTaskCreateStatic(motor_task, "motor", MOTOR_STACK, NULL, MOTOR_PRIORITY, motor_stack, &motor);
    vTaskStartScheduler();
}
