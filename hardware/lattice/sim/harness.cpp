// Plays both neighbours of a design with AXI4-Stream ports, and holds it to the protocol.
//
// usage: simulator STALL_PERCENT SEED
// A request on standard input is a count of beats (32 bits), then the beats. The reply is the cycles
// from the first beat offered to the last one taken (64 bits), then as many beats. All little-endian.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "Vlattice_top.h"

namespace {

constexpr uint32_t BEATS_MAX = 1 << 24;
constexpr uint64_t SILENCE_MAX = 1 << 24;

[[noreturn]] void fail(const char *reason) {
  std::fprintf(stderr, "error: %s\n", reason);
  std::exit(1);
}

class Bench {
 public:
  Bench(VerilatedContext *context, unsigned stall_percent, unsigned seed)
      : top(context), random(seed), stall_percent(stall_percent) {
    top.aresetn = top.s_axis_tvalid = top.m_axis_tready = 0;
    settle();
    edge();
    top.aresetn = 1;
  }

  uint64_t exchange(const std::vector<uint8_t> &in, std::vector<uint8_t> &out) {
    const size_t beats = in.size() / IN_BYTES;
    uint64_t cycles = 0, silence = 0;
    bool offering = false, refused = false;
    for (size_t given = 0, taken = 0; taken < beats; cycles++) {
      offering = offering || (given < beats && !stalls());
      top.s_axis_tvalid = offering;
      auto *bus = reinterpret_cast<uint8_t *>(&top.s_axis_tdata);
      if (offering) std::memcpy(bus, &in[given * IN_BYTES], IN_BYTES);
      else if (stall_percent > 0) std::memset(bus, static_cast<uint8_t>(random()), IN_BYTES);
      top.m_axis_tready = !stalls();
      settle();

      uint8_t *beat = &out[taken * OUT_BYTES];
      if (refused && (!top.m_axis_tvalid || std::memcmp(beat, &top.m_axis_tdata, OUT_BYTES) != 0))
        fail("the design changed a beat before it was taken");
      if (top.m_axis_tvalid) std::memcpy(beat, &top.m_axis_tdata, OUT_BYTES);
#if HAS_LAST
      if (top.m_axis_tvalid && (top.m_axis_tlast != 0) != (taken + 1 == beats)) fail("TLAST is on the wrong beat");
#endif
      refused = top.m_axis_tvalid && !top.m_axis_tready;
      if (top.m_axis_tvalid && top.m_axis_tready) taken++, silence = 0;
      if (offering && top.s_axis_tready) given++, silence = 0, offering = false;
      if (++silence > SILENCE_MAX) fail("the design has stopped");
      edge();
    }
    return cycles;
  }

 private:
  // Stalls come singly and in bursts, which are long enough to fill the design's queue.
  bool stalls() {
    if (burst > 0) return burst--, true;
    if (random() % 100 >= stall_percent) return false;
    if (random() % 64 == 0) burst = 128;
    return true;
  }

  void settle() {
    top.aclk = 0;
    top.eval();
  }

  void edge() {
    top.aclk = 1;
    top.eval();
  }

  Vlattice_top top;
  std::minstd_rand random;
  unsigned stall_percent, burst = 0;
};

}  // namespace

int main(int count, char **arguments) {
  if (count != 3) fail("usage: simulator STALL_PERCENT SEED");
  const unsigned seed = std::strtoul(arguments[2], nullptr, 10);
  VerilatedContext context;
  // Registers and memories start with junk, as a device's may.
  context.randReset(2);
  context.randSeed(1 + seed % 1000000);
  Bench bench(&context, std::strtoul(arguments[1], nullptr, 10), seed);
  for (uint32_t beats; std::fread(&beats, sizeof beats, 1, stdin) == 1;) {
    if (beats > BEATS_MAX) fail("a request has too many beats");
    std::vector<uint8_t> in(size_t{beats} * IN_BYTES), out(size_t{beats} * OUT_BYTES);
    if (std::fread(in.data(), 1, in.size(), stdin) != in.size()) fail("a request is cut short");
    const uint64_t cycles = bench.exchange(in, out);
    std::fwrite(&cycles, sizeof cycles, 1, stdout);
    std::fwrite(out.data(), 1, out.size(), stdout);
    std::fflush(stdout);
  }
}
