/* For each index and seed from the host: 1,000 NOPs, 1,000 of that instruction, 1,000 NOPs. */
#include "host.h"

extern void (*const repeated_instructions[])(uint32_t seed);

int main(void) {
    void (*const nops)(uint32_t) = repeated_instructions[0];
    for (;;) {
        void (*const instruction)(uint32_t) = repeated_instructions[HOST_DATA];
        uint32_t seed = HOST_DATA;
        HOST_MARK = 0;
        nops(seed);
        HOST_MARK = 0;
        instruction(seed);
        HOST_MARK = 0;
        nops(seed);
        HOST_MARK = 0;
    }
}
