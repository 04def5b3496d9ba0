/* The last 4 KiB of the 256 KiB of flash hold the key. */
MEMORY {
    FLASH (rx) : ORIGIN = 0, LENGTH = 252K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 16K
}
ENTRY(reset)
SECTIONS {
    .text : {
        LONG(ORIGIN(RAM) + LENGTH(RAM))
        KEEP(*(.vectors))
        *(.text* .rodata*)
    } > FLASH
    .data : ALIGN(4) { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
    data_image = LOADADDR(.data);
    .bss : { bss_start = .; *(.bss* COMMON) bss_end = .; } > RAM
    /DISCARD/ : { *(.ARM.exidx*) }
}
