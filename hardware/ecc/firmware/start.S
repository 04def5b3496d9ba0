    .section .text.start
    .global _start
_start:
    la sp, stack_top
    call main
    ebreak
