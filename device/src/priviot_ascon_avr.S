/* The Ascon permutation for AVR. Two of the five words stay in registers between the layers,
 * which saves two fifths of the memory traffic. No branch or address depends on the state. */
#include "priviot_internal.h"
#ifdef PRIVIOT_ASCON_AVR

/* The first of eight registers each, lowest byte first. */
#define X2 2       /* Word 2, throughout. */
#define WORK 10    /* Word 4 before the S-box, word 0 after it, then each word in turn. */
#define ROTATED 18 /* A rotated copy; the S-box's temporaries. */
#define CONSTANT r26
#define END r27

.macro load base, word
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7
    ldd \base + \i, Z + 8 * \word + \i
    .endr
.endm

.macro store base, word
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7
    std Z + 8 * \word + \i, \base + \i
    .endr
.endm

/* target ^= left operation right */
.macro mix target, left, operation, right
    mov r22, \left
    \operation r22, \right
    eor \target, r22
.endm

/* One byte of each word. AVR has no and-not, so x1 and x3 are complemented once, and De Morgan
 * gives the other terms. */
.macro sbox i, x0, x2, x1=r18, x3=r19, x4=r20, term=r21
    mov \x4, \x0
    ldd \x0, Z + \i
    ldd \x1, Z + 8 + \i
    ldd \x3, Z + 24 + \i
    eor \x0, \x4
    eor \x4, \x3
    eor \x2, \x1
    com \x1
    com \x3
    mov \term, \x1
    and \term, \x2
    mix \x2, \x3, and, \x4
    mix \x4, \x0, or, \x1
    mix \x1, \x2, or, \x3
    mix \x3, \x4, and, \x0
    eor \x0, \term
    com \x4
    com \x2
    eor \x1, \x0
    eor \x0, \x4
    eor \x3, \x2
    std Z + 8 + \i, \x1
    std Z + 24 + \i, \x3
    std Z + 32 + \i, \x4
.endm

.macro rotate_right copy
    bst \copy, 0
    .irp i, 7, 6, 5, 4, 3, 2, 1, 0
    ror \copy + \i
    .endr
    bld \copy + 7, 7
.endm

.macro rotate_left copy
    lsl \copy
    .irp i, 1, 2, 3, 4, 5, 6, 7
    rol \copy + \i
    .endr
    adc \copy, r1
.endm

/* Turns the copy by single bits, and adds it turned right by whole bytes, which cost nothing. */
.macro add_rotated base, direction, bits, bytes, copy=ROTATED
    .rept \bits
    rotate_\direction \copy
    .endr
    .irp i, 0, 1, 2, 3, 4, 5, 6, 7
    eor \base + \i, \copy + ((\i + \bytes) & 7)
    .endr
.endm

.macro copy base, copy=ROTATED
    .irp i, 0, 2, 4, 6
    movw \copy + \i, \base + \i
    .endr
.endm

    .section .text.priviot_ascon_permute, "ax", @progbits
    .global priviot_ascon_permute
    .type priviot_ascon_permute, @function
priviot_ascon_permute:
    .irp r, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17
    push \r
    .endr
    movw r30, r24
    mov CONSTANT, r22
    mov END, r20
    load X2, 2
    load WORK, 4
.Lround:
    eor X2, CONSTANT
    .irp column, 0, 1, 2, 3, 4, 5, 6, 7
    sbox \column, (WORK+\column), (X2+\column)
    .endr

    copy WORK
    add_rotated WORK, right, 3, 2 /* 19 */
    add_rotated WORK, right, 1, 3 /* 28 */
    store WORK, 0

    load WORK, 1
    copy WORK
    add_rotated WORK, left, 1, 5 /* 39 */
    add_rotated WORK, left, 2, 0 /* 61 */
    store WORK, 1

    copy X2
    copy X2, WORK
    add_rotated X2, right, 1, 0      /* 1 */
    add_rotated X2, left, 2, 1, WORK /* 6 */

    load WORK, 3
    copy WORK
    add_rotated WORK, right, 1, 2 /* 17 */
    add_rotated WORK, right, 1, 1 /* 10 */
    store WORK, 3

    load WORK, 4
    copy WORK
    add_rotated WORK, right, 1, 5 /* 41 */
    add_rotated WORK, left, 2, 1  /* 7 */

    subi CONSTANT, 15
    cpse CONSTANT, END
    rjmp .Lround

    store X2, 2
    store WORK, 4
    .irp r, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2
    pop \r
    .endr
    ret
    .size priviot_ascon_permute, . - priviot_ascon_permute
#endif

#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
