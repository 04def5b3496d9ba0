"""Writes assembly functions that repeat one RV32IM instruction on seeded data."""

import random
from collections.abc import Sequence

FORMS = {
    "nop": "",
    "add sub and or xor slt sltu sll srl sra mul mulh mulhsu mulhu div divu rem remu": "{result}, {left}, {right}",
    "addi andi ori xori slti sltiu": "{result}, {left}, {immediate}",
    "slli srli srai": "{result}, {left}, {shift}",
    "lui auipc": "{result}, {upper}",
    "lb lbu lh lhu lw": "{result}, {offset}(a4)",
    "sb sh sw": "{left}, {offset}(a4)",
    "beq bne blt bge bltu bgeu": "{left}, {right}, .+4",
    "jal": "{result}, .+4",
    "jalr": "{result}, {following}(a4)",
}
OPERANDS = {name: form for names, form in FORMS.items() for name in names.split()}
SCRATCH_WORDS = 16

# Spreads the seed in a0 over the four source registers. Nothing overwrites them, so the data cannot decay to zero.
SPREAD_SEED = ["slli a1, a0, 13", "xor a0, a0, a1", "srli a2, a0, 4", "not a1, a2", "sub a2, a1, a0", "not a3, a0"]


def _function(label: str, instruction: str, count: int) -> list[str]:
    choices = random.Random(instruction)
    form = OPERANDS[instruction]
    lines = [f"{label}:", *SPREAD_SEED]
    if "offset" in form:
        lines.append("la a4, .Lscratch")
    if "following" in form:
        # From the middle, a 12-bit offset reaches all of 1,000 instructions.
        lines.append(f"la a4, 1f + {2 * count}")
    lines.append("1:")
    for i in range(count):
        operands = form.format(
            result=f"t{i % 7}",
            left=f"a{i % 4}",
            right=f"a{(i + choices.randint(1, 3)) % 4}",
            immediate=choices.randrange(-2048, 2048),
            shift=choices.randrange(32),
            upper=choices.getrandbits(20),
            offset=4 * choices.randrange(SCRATCH_WORDS),
            following=4 * (i + 1) - 2 * count,
        )
        lines.append(f"{instruction} {operands}".rstrip())
    return [*lines, "ret"]


def function_table(symbol: str, functions: Sequence[tuple[str, int]]) -> str:
    """Assembly for `void (*const symbol[])(uint32_t seed)`, from each function's instruction and count."""
    labels = [f"{symbol}_{instruction}" for instruction, _ in functions]
    scratch = random.Random(0)
    lines = [".text"]
    for label, (instruction, count) in zip(labels, functions, strict=True):
        lines += _function(label, instruction, count)
    lines += [".section .rodata", ".balign 4", f".global {symbol}", f"{symbol}:"]
    lines += [f".word {label}" for label in labels]
    lines += [".data", ".balign 4", ".Lscratch:"]
    lines += [f".word {scratch.getrandbits(32):#010x}" for _ in range(SCRATCH_WORDS)]
    return "".join(f"{line}\n" if line.endswith(":") else f"    {line}\n" for line in lines)
