#include "meter.h"

#include <stdbool.h>
#include <stdio.h>

#include <sim_io.h>

enum { GPIOR0 = 0x3e, OCR1AL = 0x88, RAM_END = 0x8ff, VECTORS_END = 0x68 };
enum { TASKS_MAX = 16, TCB_STACK_BASE = 23, OUT_MASK = 0xfe0f, OUT_SPL = 0xbe0d, OUT_SPH = 0xbe0e };

typedef struct {
    uint16_t base, lowest, lowest_interruptible;
} stack;

/* The first is the stack of main. */
static stack stacks[TASKS_MAX] = {{0, RAM_END, RAM_END}}, *running = stacks;
static unsigned stack_count = 1, interrupt_bytes, motor_updates;
static uint16_t task_pointer, interrupted_at;
static bool half_written, switching;
static avr_cycle_count_t marked_at, motor_at, motor_gap_max;

/* Firmware writes 0 to GPIOR0 before a span, and the span's number after it. */
static void mark(avr_t *avr, avr_io_addr_t address, uint8_t span, void *unused) {
    (void)address, (void)unused;
    if (span) {
        fprintf(stderr, "span_%u_cycles %llu\n", span, (unsigned long long)avr->cycle - marked_at);
    }
    marked_at = avr->cycle;
}

static void motor_updated(avr_t *avr, avr_io_addr_t address, uint8_t value, void *unused) {
    (void)unused;
    avr->data[address] = value;
    if (motor_updates++ && avr->cycle - motor_at > motor_gap_max) {
        motor_gap_max = avr->cycle - motor_at;
    }
    motor_at = avr->cycle;
}

void meter_attach(avr_t *avr, uint16_t current_task) {
    task_pointer = current_task;
    avr_register_io_write(avr, GPIOR0, mark, NULL);
    avr_register_io_write(avr, OCR1AL, motor_updated, NULL);
}

static uint16_t word(const uint8_t *memory, unsigned address) {
    return (uint16_t)(memory[address] | memory[address + 1] << 8);
}

static stack *current_stack(const avr_t *avr) {
    uint16_t base = word(avr->data, word(avr->data, task_pointer) + TCB_STACK_BASE);
    for (unsigned i = 1; i < stack_count; i++) {
        if (stacks[i].base == base) {
            return &stacks[i];
        }
    }
    if (stack_count == TASKS_MAX) {
        return running;
    }
    stacks[stack_count] = (stack){base, RAM_END, RAM_END};
    return &stacks[stack_count++];
}

int meter_run(avr_t *avr) {
    uint16_t opcode = word(avr->flash, avr->pc) & OUT_MASK;
    bool awake = avr->state == cpu_Running;
    int state = avr_run(avr);
    /* The stack pointer changes in two writes. Only a task switch writes the low byte first. */
    if (awake && (opcode == OUT_SPL || opcode == OUT_SPH)) {
        switching |= opcode == OUT_SPL && !half_written;
        half_written = !half_written;
    }
    uint16_t pointer = word(avr->data, R_SPL);
    if (switching && avr->sreg[S_I]) {
        running = current_stack(avr);
        switching = false;
        interrupted_at = 0;
    }
    if (half_written || switching) {
        return state;
    }
    if (pointer < running->lowest) {
        running->lowest = pointer;
    }
    if (avr->pc && avr->pc < VECTORS_END) {
        interrupted_at = pointer + 2;
    } else if (avr->sreg[S_I] && pointer >= interrupted_at) {
        interrupted_at = 0;
    }
    if (interrupted_at > pointer + interrupt_bytes) {
        interrupt_bytes = interrupted_at - pointer;
    }
    if (!interrupted_at && avr->sreg[S_I] && pointer < running->lowest_interruptible) {
        running->lowest_interruptible = pointer;
    }
    return state;
}

void meter_report(void) {
    fprintf(stderr, "main_stack_bytes %u\n", RAM_END - stacks[0].lowest);
    fprintf(stderr, "motor_updates %u\n", motor_updates);
    fprintf(stderr, "motor_gap_max_cycles %llu\n", (unsigned long long)motor_gap_max);
    /* What would be left if the deepest interrupt struck at the task's deepest point. */
    for (unsigned i = 1; i < stack_count; i++) {
        int lowest = stacks[i].lowest_interruptible - (int)interrupt_bytes;
        lowest = stacks[i].lowest < lowest ? stacks[i].lowest : lowest;
        fprintf(stderr, "task_%u_spare_bytes %d\n", i, lowest + 1 - stacks[i].base);
    }
}
