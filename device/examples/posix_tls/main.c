/* A POSIX device that seals readings and sends them in link packets over mbedTLS.
 *
 *   priviot device add pi-1 --stream greenhouse --image key.bin --slots 4 --slot-bytes 4096
 *   sensors | posix_tls key.bin HOST PORT CA.pem
 *
 * Each input line is one reading: CO2, temperature and humidity. key.bin becomes the device's
 * storage, so move it here, and never copy it or restore it from a backup. */
#define _DEFAULT_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include <mbedtls/ctr_drbg.h>
#include <mbedtls/entropy.h>
#include <mbedtls/error.h>
#include <mbedtls/net_sockets.h>
#include <mbedtls/ssl.h>

#include "greenhouse.h"
#include "priviot.h"

enum { SLOTS = 4, FRAME_BYTES = PRIVIOT_FRAME_BYTES(GREENHOUSE_PAYLOAD_BYTES(1)) };

static mbedtls_ssl_context tls;
static uint8_t packet[PRIVIOT_LINK_BYTES(FRAME_BYTES)];
static size_t packet_bytes;

static void require(const char *action, int result) {
    if (result < 0) {
        char reason[200];
        mbedtls_strerror(result, reason, sizeof reason);
        fprintf(stderr, "error: cannot %s: %s\n", action, reason);
        exit(EXIT_FAILURE);
    }
}

static void connect_to(const char *host, const char *port, const char *authority_path) {
    static mbedtls_entropy_context entropy;
    static mbedtls_ctr_drbg_context random;
    static mbedtls_x509_crt authority;
    static mbedtls_ssl_config config;
    static mbedtls_net_context socket;
#if defined(MBEDTLS_USE_PSA_CRYPTO) || defined(MBEDTLS_SSL_PROTO_TLS1_3)
    require("start PSA", psa_crypto_init());
#endif
    mbedtls_entropy_init(&entropy);
    mbedtls_ctr_drbg_init(&random);
    mbedtls_x509_crt_init(&authority);
    mbedtls_ssl_config_init(&config);
    mbedtls_net_init(&socket);
    mbedtls_ssl_init(&tls);
    require("seed", mbedtls_ctr_drbg_seed(&random, mbedtls_entropy_func, &entropy, NULL, 0));
    require("read the certificate", mbedtls_x509_crt_parse_file(&authority, authority_path));
    require("configure",
            mbedtls_ssl_config_defaults(&config, MBEDTLS_SSL_IS_CLIENT,
                                        MBEDTLS_SSL_TRANSPORT_STREAM, MBEDTLS_SSL_PRESET_DEFAULT));
    mbedtls_ssl_conf_authmode(&config, MBEDTLS_SSL_VERIFY_REQUIRED);
    mbedtls_ssl_conf_ca_chain(&config, &authority, NULL);
    mbedtls_ssl_conf_rng(&config, mbedtls_ctr_drbg_random, &random);
    require("configure", mbedtls_ssl_setup(&tls, &config));
    require("name the server", mbedtls_ssl_set_hostname(&tls, host));
    require("connect", mbedtls_net_connect(&socket, host, port, MBEDTLS_NET_PROTO_TCP));
    mbedtls_ssl_set_bio(&tls, &socket, mbedtls_net_send, mbedtls_net_recv, NULL);
    require("shake hands", mbedtls_ssl_handshake(&tls));
}

static void put(uint8_t byte) {
    packet[packet_bytes++] = byte;
}

static void send_frame(const uint8_t *frame, size_t frame_bytes) {
    packet_bytes = 0;
    priviot_link_send(put, PRIVIOT_LINK_FRAME, frame, (uint16_t)frame_bytes);
    for (size_t sent = 0; sent < packet_bytes;) {
        int count = mbedtls_ssl_write(&tls, packet + sent, packet_bytes - sent);
        require("send", count);
        sent += (size_t)count;
    }
}

static bool parse(const char *line, greenhouse_row *row) {
    double co2, temperature, humidity;
    if (sscanf(line, "%lf %lf %lf", &co2, &temperature, &humidity) != 3 ||
        !(co2 >= 0 && co2 <= UINT16_MAX)) {
        return false;
    }
    row->co2 = (uint16_t)co2;
    return greenhouse_set_temperature(row, temperature) && greenhouse_set_humidity(row, humidity);
}

int main(int count, char **arguments) {
    if (count != 5) {
        fputs("usage: posix_tls IMAGE HOST PORT CA.pem < readings\n", stderr);
        return 2;
    }
    /* Two processes on one image could open the same epoch. */
    int image = open(arguments[1], O_RDWR);
    if (image < 0 || flock(image, LOCK_EX | LOCK_NB) != 0) {
        perror(arguments[1]);
        return EXIT_FAILURE;
    }
    const priviot_storage storage = PRIVIOT_BOARD_STORAGE(image, SLOTS);
    priviot_device device;
    priviot_init(&device, &storage, PRIVIOT_ASCON);
    signal(SIGPIPE, SIG_IGN);
    connect_to(arguments[2], arguments[3], arguments[4]);

    for (char line[256]; fgets(line, sizeof line, stdin);) {
        greenhouse_row row = {0};
        if (!parse(line, &row)) {
            fputs("warning: skipped a line that is not three numbers in range\n", stderr);
            continue;
        }
        uint8_t payload[GREENHOUSE_PAYLOAD_BYTES(1)], frame[FRAME_BYTES];
        size_t bytes = greenhouse_pack(payload, sizeof payload, &row, 1);
        priviot_status status = priviot_seal(&device, payload, bytes, frame, sizeof frame, &bytes);
        if (status != PRIVIOT_OK) {
            fprintf(stderr, "error: cannot seal: status %d of priviot.h\n", status);
            return EXIT_FAILURE;
        }
        send_frame(frame, bytes);
    }
    require("close", mbedtls_ssl_close_notify(&tls));
    /* Leaving with unread input would reset the connection, and could lose the last packets. */
    while (mbedtls_ssl_read(&tls, packet, sizeof packet) > 0) {
    }
    return EXIT_SUCCESS;
}
