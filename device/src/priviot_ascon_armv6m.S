/* The Ascon permutation for Cortex-M0 and M0+. The state stays in registers: low halves in r0-r4
 * and high halves in r8-r12. No branch or address depends on it. */
#include "priviot_internal.h"
#ifdef PRIVIOT_ASCON_ARMV6M
    .syntax unified
    .thumb

/* target ^= kept & ~cleared */
.macro mix target, kept, cleared
    movs r7, \kept
    bics r7, \cleared
    eors \target, r7
.endm

.macro sbox x0, x1, x2, x3, x4
    eors \x0, \x4
    eors \x4, \x3
    eors \x2, \x1
    movs r6, \x0
    bics r6, \x4
    mix \x0, \x2, \x1
    mix \x2, \x4, \x3
    mix \x4, \x1, \x0
    mix \x1, \x3, \x2
    eors \x3, r6
    eors \x1, \x0
    eors \x0, \x4
    eors \x3, \x2
    mvns \x2, \x2
.endm

/* The halves of a 64-bit word that a rotation by `bits` moves down, and up, into `own`. */
.macro shift_down out, own, other, bits
    .if \bits < 32
    lsrs \out, \own, #\bits
    .else
    lsrs \out, \other, #(\bits - 32)
    .endif
.endm

.macro shift_up out, own, other, bits
    .if \bits < 32
    lsls \out, \other, #(32 - \bits)
    .else
    lsls \out, \own, #(64 - \bits)
    .endif
.endm

.macro diffuse_half out, own, other, first, second
    shift_down \out, \own, \other, \first
    eors \out, \own
    shift_up r7, \own, \other, \first
    eors \out, r7
    shift_down r7, \own, \other, \second
    eors \out, r7
    shift_up r7, \own, \other, \second
    eors \out, r7
.endm

/* Takes the halves from `high` and `parked`; leaves the low one in `low`, the high one parked. */
.macro diffuse low, high, parked, first, second
    mov r6, \parked
    diffuse_half \low, \high, r6, \first, \second
    mov \parked, \low
    diffuse_half \low, r6, \high, \first, \second
.endm

.macro load low, parked
    ldmia r7!, {\low, r6}
    mov \parked, r6
.endm

.macro store low, parked
    mov r6, \parked
    stmia r7!, {\low, r6}
.endm

    .section .text.priviot_ascon_permute, "ax", %progbits
    .global priviot_ascon_permute
    .type priviot_ascon_permute, %function
    .thumb_func
priviot_ascon_permute:
    push {r4-r7, lr}
    mov r4, r8
    mov r5, r9
    mov r6, r10
    mov r7, r11
    push {r0, r2, r4-r7}
    movs r5, r1
    movs r7, r0
    load r0, r8
    load r1, r9
    load r2, r10
    load r3, r11
    load r4, r12
.Lround:
    eors r2, r5
    mov lr, r5
    sbox r0, r1, r2, r3, r4
    /* Swap the halves. Each high half lands one register lower, which saves a move. */
    mov r5, r8
    mov r8, r0
    mov r0, r9
    mov r9, r1
    mov r1, r10
    mov r10, r2
    mov r2, r11
    mov r11, r3
    mov r3, r12
    mov r12, r4
    sbox r5, r0, r1, r2, r3
    diffuse r4, r3, r12, 7, 41
    diffuse r3, r2, r11, 10, 17
    diffuse r2, r1, r10, 1, 6
    diffuse r1, r0, r9, 61, 39
    diffuse r0, r5, r8, 19, 28
    mov r5, lr
    subs r5, #15
    ldr r6, [sp, #4]
    cmp r5, r6
    beq .Ldone
    b .Lround
.Ldone:
    ldr r7, [sp]
    store r0, r8
    store r1, r9
    store r2, r10
    store r3, r11
    store r4, r12
    pop {r0, r2, r4-r7}
    mov r8, r4
    mov r9, r5
    mov r10, r6
    mov r11, r7
    pop {r4-r7, pc}
    .size priviot_ascon_permute, . - priviot_ascon_permute
#endif

#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
