/* One image, loaded into RAM whole. It holds the zeroed data too, so start.S need not clear it. */
ENTRY(_start)
MEMORY { ram : ORIGIN = 0, LENGTH = 256K }
SECTIONS {
    .text : { *(.text.start) *(.text*) *(.rodata* .srodata*) } > ram
    .data : { *(.data* .sdata*) *(.bss* .sbss*) . = ALIGN(4); } > ram
    stack_top = ORIGIN(ram) + LENGTH(ram);
}
