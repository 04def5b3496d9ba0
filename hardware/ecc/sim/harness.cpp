// Runs firmware on the simulated system, and counts the flip-flops that switch in each cycle.
// power/simulator.py loads it as a library, and mirrors `Run`.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include "Vecc_soc.h"
#include "Vecc_soc___024root.h"

namespace {

// The host's devices, as in firmware/host.h.
constexpr uint32_t HOST_DATA = 0x20000000, HOST_MARK = 0x20000004;

struct Words {
    uint32_t *data;
    uint64_t length, capacity;

    bool push(uint32_t word) {
        if (length == capacity) {
            return false;
        }
        data[length++] = word;
        return true;
    }
};

struct Run {
    Words image, input, output, marks;
    uint64_t seed;
    uint64_t trng_period; // cycles for each bit; 0 for no source
    uint64_t trng_stuck;  // 0 or 1 to stick the source there
    uint16_t *activity;
    uint8_t *phases;
    uint64_t max_cycles, cycles;
    uint64_t bits_left; // set in the core's wide registers at the end
};

enum Ending { FINISHED, TRAPPED, OUT_OF_CYCLES, OUT_OF_SPACE };

// Compares the model's memory with its last state, through a mask of the bytes that are flip-flops.
class ToggleCounter {
  public:
    explicit ToggleCounter(const Vecc_soc___024root &root)
        : base(reinterpret_cast<const uint8_t *>(&root)), masks(sizeof root / 8 + BLOCK) {
#define REGISTER(name)                                                                             \
    std::fill_n(reinterpret_cast<uint8_t *>(masks.data()) +                                        \
                    (reinterpret_cast<const uint8_t *>(&root.name) - base),                        \
                sizeof root.name, 0xff);
#include "registers.inc"
#undef REGISTER
        // The model is aligned to cache lines, so no block reaches beyond it.
        static_assert(sizeof root % (8 * BLOCK) == 0);
        for (size_t word = 0; word < sizeof root / 8; word += BLOCK) {
            if (std::any_of(&masks[word], &masks[word + BLOCK], [](uint64_t m) { return m; })) {
                blocks.push_back({8 * word, {}, {}});
                std::copy_n(&masks[word], BLOCK, blocks.back().mask);
            }
        }
    }

    uint16_t count() {
        uint64_t toggles[BLOCK] = {};
        for (Block &block : blocks) {
            uint64_t now[BLOCK];
            std::memcpy(now, base + block.offset, sizeof now);
            for (size_t i = 0; i < BLOCK; i++) {
                toggles[i] += std::popcount((now[i] ^ block.before[i]) & block.mask[i]);
                block.before[i] = now[i];
            }
        }
        return std::accumulate(toggles, toggles + BLOCK, uint64_t{0});
    }

  private:
    static constexpr size_t BLOCK = 8;
    struct Block {
        size_t offset;
        uint64_t mask[BLOCK], before[BLOCK];
    };
    const uint8_t *base;
    std::vector<uint64_t> masks;
    std::vector<Block> blocks;
};

uint64_t bits_left_in_core(const Vecc_soc___024root &root) {
    uint64_t bits = 0;
    auto add = [&](std::string_view name, const void *start, size_t size) {
        if (size >= 32 && name.find("__core__") != name.npos) {
            for (size_t i = 0; i < size; i++) {
                bits += std::popcount(static_cast<const uint8_t *>(start)[i]);
            }
        }
    };
#define REGISTER(name) add(#name, &root.name, sizeof root.name);
#include "registers.inc"
#undef REGISTER
    return bits;
}

void tick(Vecc_soc &soc) {
    soc.clk = 0;
    soc.eval();
    soc.clk = 1;
    soc.eval();
}

Ending run_to_end(Vecc_soc &soc, Run &run) {
    std::mt19937_64 entropy(run.seed);
    ToggleCounter toggles(*soc.rootp);
    toggles.count();
    uint64_t words_read = 0, random_bits = 0;
    for (run.cycles = 0; run.cycles < run.max_cycles; run.cycles++) {
        if (soc.trap) {
            return TRAPPED;
        }
        if (soc.io_valid && soc.io_address == HOST_MARK) {
            if (!run.marks.push(run.cycles)) {
                return OUT_OF_SPACE;
            }
        } else if (soc.io_valid && soc.io_address == HOST_DATA) {
            if (soc.io_wstrb) {
                if (!run.output.push(soc.io_wdata)) {
                    return OUT_OF_SPACE;
                }
            } else if (words_read < run.input.length) {
                soc.io_rdata = run.input.data[words_read++];
            } else {
                return FINISHED;
            }
        }
        random_bits = run.cycles % 64 ? random_bits >> 1 : entropy();
        soc.trng_valid = run.trng_period && run.cycles % run.trng_period == 0;
        soc.trng_bit = soc.trng_valid & (run.trng_stuck <= 1 ? run.trng_stuck : random_bits);
        run.phases[run.cycles] = soc.rootp->ecc_soc__DOT__p256__DOT__core__DOT__phase;
        tick(soc);
        run.activity[run.cycles] = toggles.count();
    }
    return OUT_OF_CYCLES;
}

} // namespace

// Resets the system, and runs it until the firmware asks for more input than there is.
extern "C" int simulate(Run *run) {
    VerilatedContext context;
    context.threads(1);
    Vecc_soc soc(&context);
    auto &ram = soc.rootp->ecc_soc__DOT__ram.m_storage;
    if (run->image.length > std::size(ram)) {
        return OUT_OF_SPACE;
    }
    std::copy_n(run->image.data, run->image.length, ram);
    soc.trng_present = run->trng_period != 0;
    soc.reset_n = 0;
    tick(soc);
    soc.reset_n = 1;
    Ending ending = run_to_end(soc, *run);
    run->bits_left = bits_left_in_core(*soc.rootp);
    return ending;
}
