/* Emulates an Arduino Uno in a greenhouse, on simavr. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include <avr_adc.h>
#include <avr_eeprom.h>
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_elf.h>

#include "meter.h"

static const char usage[] =
    "usage: uno FIRMWARE.elf [options]\n"
    "The serial port is stdin and stdout. It runs until the firmware halts, SIGTERM comes or,\n"
    "with no --seconds, stdin ends.\n"
    "  --pty PATH     put the serial port on a pseudo-terminal linked at PATH; run in real time\n"
    "  --eeprom FILE  load the EEPROM from FILE if it exists, and save it there at the end\n"
    "  --seconds N    stop after N emulated seconds\n"
    "  --cuts N       cut the power, tearing the byte, at one EEPROM write in N\n"
    "  --quick        write the EEPROM at once, not at 3.4 ms a byte\n"
    "  --pause        flip the switch on pin 2 at random times\n"
    "  --meter ADDR   print measurements on stderr; ADDR is that of pxCurrentTCB, or 0\n";

enum { HERTZ = 16000000, POLL_CYCLES = HERTZ / 1000, EEPROM_BYTES = 1024, RAM_START = 0x100 };
enum { EECR = 0x3f, EEARL = 0x41, EEARH = 0x42, EEPE = 2 };

static avr_t *avr;
static int input = STDIN_FILENO, output = STDOUT_FILENO;
static volatile sig_atomic_t stopping;
static bool uart_full, cut_due;
static unsigned cut_odds, cuts, eeprom_writes;
static avr_cycle_count_t eeprom_busy_until, eeprom_write_cycles;
static uint8_t *eeprom;

static void require(bool condition, const char *what) {
    if (!condition) {
        perror(what);
        exit(EXIT_FAILURE);
    }
}

static void stop(int signal_number) {
    stopping = signal_number;
}

static avr_irq_t *irq(uint32_t device, int number) {
    return avr_io_getirq(avr, device, number);
}

static void transmit(avr_irq_t *source, uint32_t byte, void *unused) {
    (void)source, (void)unused;
    /* As on a wire, a byte that nobody reads is lost. */
    ssize_t written = write(output, &(uint8_t){(uint8_t)byte}, 1);
    (void)written;
}

static void set_uart_full(avr_irq_t *source, uint32_t value, void *full) {
    (void)source;
    uart_full = value && full;
}

/* False once the input has ended. */
static bool receive(void) {
    struct pollfd waiting = {input, POLLIN, 0};
    for (uint8_t byte; !uart_full && poll(&waiting, 1, 0) > 0;) {
        if (read(input, &byte, 1) != 1) {
            return false;
        }
        avr_raise_irq(irq(AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), byte);
    }
    return true;
}

/* New weather whenever A0 is sampled. In millivolts, A2 = 3000 + A0 / 4 - A1 / 2, plus noise. */
static void change_weather(avr_irq_t *source, uint32_t multiplexer, void *unused) {
    (void)source, (void)unused;
    avr_adc_mux_t sampled;
    memcpy(&sampled, &multiplexer, sizeof multiplexer);
    if (sampled.src == 0) {
        int co2 = rand() % 4000, warmth = 1000 + rand() % 3000;
        int inputs[] = {co2, warmth, 3000 + co2 / 4 - warmth / 2 + rand() % 41 - 20, rand() % 5000,
                        3500 + rand() % 200};
        for (int channel = 0; channel < 5; channel++) {
            avr_raise_irq(irq(AVR_IOCTL_ADC_GETIRQ, channel), (uint32_t)inputs[channel]);
        }
    }
}

/* simavr writes a byte at once. A real chip takes 3.4 ms, and can lose power meanwhile. */
static void eeprom_control(avr_t *chip, avr_io_addr_t address, uint8_t value, void *unused) {
    (void)address, (void)unused;
    if (value & EEPE) {
        eeprom_writes++;
        eeprom_busy_until = chip->cycle + eeprom_write_cycles;
        cut_due = cut_odds && (unsigned)rand() % cut_odds == 0;
    }
}

static void power_on(void) {
    for (unsigned address = RAM_START; address <= avr->ramend; address++) {
        avr->data[address] = (uint8_t)rand();
    }
    /* A reset clears the pins but not simavr's memory of their last level. */
    for (int pin = 0; pin < 8; pin++) {
        avr_raise_irq(irq(AVR_IOCTL_IOPORT_GETIRQ('D'), pin), 0);
    }
    uint32_t no_console_or_naps = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_console_or_naps);
}

static void run_eeprom(void) {
    if (cut_due) {
        eeprom[(avr->data[EEARL] | avr->data[EEARH] << 8) % EEPROM_BYTES] = (uint8_t)rand();
        cuts++;
        cut_due = false;
        eeprom_busy_until = 0;
        avr_reset(avr);
        power_on();
    } else if (avr->cycle < eeprom_busy_until) {
        avr->data[EECR] |= EEPE;
    } else {
        avr->data[EECR] &= (uint8_t)~EEPE;
    }
}

static void open_pty(const char *link) {
    input = output = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK);
    require(input >= 0 && grantpt(input) == 0 && unlockpt(input) == 0, "pseudo-terminal");
    /* Held open, so that users of the port may come and go. */
    int port = open(ptsname(input), O_RDWR | O_NOCTTY);
    struct termios settings;
    require(port >= 0 && tcgetattr(port, &settings) == 0, "pseudo-terminal");
    cfmakeraw(&settings);
    require(tcsetattr(port, TCSANOW, &settings) == 0 && symlink(ptsname(input), link) == 0, link);
}

static void skip_sleep(avr_t *chip, avr_cycle_count_t cycles) {
    (void)chip, (void)cycles;
}

static void log_errors(avr_t *chip, int level, const char *format, va_list arguments) {
    (void)chip;
    if (level == LOG_ERROR) {
        vfprintf(stderr, format, arguments);
    }
}

static void build_board(const char *firmware_path) {
    static elf_firmware_t firmware;
    avr_global_logger_set(log_errors);
    /* Some versions of simavr talk on stdout while they load. */
    int serial = dup(STDOUT_FILENO);
    require(freopen("/dev/null", "w", stdout) != NULL, "/dev/null");
    output = serial;
    require(elf_read_firmware(firmware_path, &firmware) == 0, firmware_path);
    avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    avr_load_firmware(avr, &firmware);
    avr->frequency = HERTZ;
    avr->vcc = avr->avcc = avr->aref = 5000;
    avr->sleep = skip_sleep;
    uint32_t uart = AVR_IOCTL_UART_GETIRQ('0');
    avr_irq_register_notify(irq(uart, UART_IRQ_OUTPUT), transmit, NULL);
    avr_irq_register_notify(irq(uart, UART_IRQ_OUT_XOFF), set_uart_full, &uart_full);
    avr_irq_register_notify(irq(uart, UART_IRQ_OUT_XON), set_uart_full, NULL);
    avr_irq_register_notify(irq(AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_OUT_TRIGGER), change_weather, NULL);
    avr_register_io_write(avr, EECR, eeprom_control, NULL);
    avr_eeprom_desc_t whole = {NULL, 0, EEPROM_BYTES};
    avr_ioctl(avr, AVR_IOCTL_EEPROM_GET, &whole);
    eeprom = whole.ee;
    power_on();
}

static void set_switch(bool closed) {
    avr_ioport_external_t pin = {.name = 'D', .mask = 1 << 2, .value = closed ? 0 : 1 << 2};
    avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('D'), &pin);
    avr_raise_irq(irq(AVR_IOCTL_IOPORT_GETIRQ('D'), 2), !closed);
}

static void wait_for_real_time(const struct timespec *start) {
    struct timespec due = *start;
    uint64_t nanoseconds = (uint64_t)due.tv_nsec + avr->cycle * 1000 / (HERTZ / 1000000);
    due.tv_sec += (time_t)(nanoseconds / 1000000000);
    due.tv_nsec = (long)(nanoseconds % 1000000000);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

int main(int count, char **arguments) {
    static const struct option options[] = {{"pty", 1, NULL, 't'},     {"eeprom", 1, NULL, 'e'},
                                            {"seconds", 1, NULL, 's'}, {"cuts", 1, NULL, 'c'},
                                            {"pause", 0, NULL, 'p'},   {"meter", 1, NULL, 'm'},
                                            {"quick", 0, NULL, 'q'},   {NULL, 0, NULL, 0}};
    const char *given[128] = {NULL};
    for (int option; (option = getopt_long(count, arguments, "", options, NULL)) != -1;) {
        given[option] = optarg ? optarg : "";
    }
    if (given['?'] || optind != count - 1) {
        fputs(usage, stderr);
        return 2;
    }
    build_board(arguments[optind]);
    eeprom_write_cycles = given['q'] ? 0 : HERTZ / 10000 * 34;
    cut_odds = given['c'] ? (unsigned)atoi(given['c']) : 0;
    avr_cycle_count_t end = given['s'] ? (uint64_t)(atof(given['s']) * HERTZ) : UINT64_MAX;
    FILE *file = given['e'] ? fopen(given['e'], "rb") : NULL;
    if (file) {
        require(fread(eeprom, 1, EEPROM_BYTES, file) > 0 && fclose(file) == 0, given['e']);
    }
    if (given['m']) {
        meter_attach(avr, (uint16_t)strtoul(given['m'], NULL, 16));
    }
    signal(SIGTERM, stop);
    signal(SIGINT, stop);
    if (given['t']) {
        open_pty(given['t']);
    }

    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    int state = cpu_Running;
    for (avr_cycle_count_t poll_at = POLL_CYCLES; state != cpu_Done && state != cpu_Crashed;) {
        state = given['m'] ? meter_run(avr) : avr_run(avr);
        run_eeprom();
        if (avr->cycle >= poll_at) {
            poll_at = avr->cycle + POLL_CYCLES;
            if (stopping || avr->cycle >= end || (!receive() && !given['s'] && !given['t'])) {
                break;
            }
            if (given['p'] && rand() % 40 == 0) {
                set_switch(rand() % 3 == 0);
            }
            if (given['t']) {
                wait_for_real_time(&start);
            }
        }
    }

    if (given['t']) {
        unlink(given['t']);
    }
    if (given['e']) {
        file = fopen(given['e'], "wb");
        require(file && fwrite(eeprom, EEPROM_BYTES, 1, file) && fclose(file) == 0, given['e']);
    }
    if (given['m']) {
        meter_report();
    }
    fprintf(stderr, "eeprom_bytes_written %u\npower_cuts %u\n", eeprom_writes, cuts);
    return state == cpu_Crashed;
}
