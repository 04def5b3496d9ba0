"""From a degree, a width and a budget of DSP blocks to the multiplier's parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, isqrt, prod

from .design import Design, Refusal, joined, literal

DEGREE_MAX = 65_536
WIDTH_MAX = 1024
LANES_MAX = 64
CHANNEL_BITS_MAX = 32
# The unsigned operands that one DSP block of either vendor multiplies.
DSP_BITS = 17


def is_prime(number: int) -> bool:
    return number > 1 and all(number % divisor for divisor in range(2, isqrt(number) + 1))


def primes(bits: int, step: int) -> Iterator[int]:
    """Those of exactly `bits` bits that are 1 modulo `step`, largest first."""
    return filter(is_prime, range(2**bits - step + 1, 2 ** (bits - 1), -step))


@dataclass(frozen=True)
class Basis:
    primes: list[int]

    @property
    def bits(self) -> int:
        return self.primes[0].bit_length()

    @property
    def radix(self) -> int:
        zeros = min(((prime - 1) & (1 - prime)).bit_length() - 1 for prime in self.primes)
        steps = ceil(self.bits / min(zeros, DSP_BITS))
        return ceil(self.bits / steps)

    @property
    def steps(self) -> int:
        return ceil(self.bits / self.radix)

    @property
    def dsps_per_lane(self) -> int:
        """At most: synthesis finds that some products by constants need none."""
        multiplier = 4 + self.steps * ceil((self.bits - self.radix) / DSP_BITS)
        channels = len(self.primes)
        if channels == 1:
            return multiplier
        return 2 * channels * multiplier + ceil(self.bits / DSP_BITS) * ceil(channels * self.bits / DSP_BITS)


def choose_basis(degree: int, width: int, prime: int | None, any_modulus: bool) -> Basis:
    if prime is not None:
        if prime.bit_length() != width or width > CHANNEL_BITS_MAX or prime % (2 * degree) != 1 or not is_prime(prime):
            cause = f"{prime} is not a prime of {width} bits, at most {CHANNEL_BITS_MAX}, that is 1 modulo {2 * degree}"
            raise Refusal(cause, "leave out --prime, or use --any-modulus")
        return Basis([prime])
    if width <= CHANNEL_BITS_MAX and not any_modulus:
        # The more zeros a prime has above its last bit, the fewer steps a reduction takes.
        for step in (max(2 * degree, 2 ** ceil(width / 2)), 2 * degree):
            for found in primes(width, step):
                return Basis([found])
        raise Refusal(f"no prime of {width} bits is 1 modulo {2 * degree}", "use --any-modulus")
    # The integer product has either sign, and must be told from its residues.
    chosen: list[int] = []
    candidates = primes(CHANNEL_BITS_MAX, max(2 * degree, 2**16))
    while len(chosen) < 2 or prod(chosen) <= 2 * degree * 4**width:
        chosen.append(next(candidates))
    return Basis(chosen)


def twiddles(prime: int, degree: int, montgomery: int) -> list[int]:
    roots = (pow(base, (prime - 1) // (2 * degree), prime) for base in range(2, prime))
    root = next(root for root in roots if pow(root, degree, prime) == prime - 1)
    bits = degree.bit_length() - 1
    return [pow(root, int(f"{index:0{bits}b}"[::-1], 2), prime) * montgomery % prime for index in range(degree)]


def design(degree: int, width: int, dsps: int, prime: int | None = None, any_modulus: bool = False) -> Design:
    if not 8 <= degree <= DEGREE_MAX or degree & (degree - 1):
        hint = "take the next power of two: the library splits and reduces for any other ring"
        raise Refusal(f"the degree {degree} is not a power of two from 8 to {DEGREE_MAX}", hint)
    if not 8 <= width <= WIDTH_MAX:
        raise Refusal(f"the width {width} is outside 8 to {WIDTH_MAX} bits", "narrower operands fit a wider design")
    basis = choose_basis(degree, width, prime, any_modulus)
    if dsps < basis.dsps_per_lane:
        raise Refusal(f"one lane may need {basis.dsps_per_lane} DSP blocks, and the budget is {dsps}", "raise --dsps")
    lanes = min(2 ** ((dsps // basis.dsps_per_lane).bit_length() - 1), degree // 4, LANES_MAX)

    bits = basis.bits
    channels = len(basis.primes)
    product = prod(basis.primes)
    montgomery = 2 ** (basis.radix * basis.steps)
    # A scale undoes the pointwise product's reduction, its own, and the transforms' gain.
    scales = [montgomery**2 * pow(degree * (product // p), -1, p) % p for p in basis.primes]
    weights = [montgomery * 2**shift % p for p in basis.primes for shift in range(0, width, bits)]
    files = {}
    for channel, p in enumerate(basis.primes):
        table = twiddles(p, degree, montgomery)
        rows = (joined(table[start : start + lanes], bits) for start in range(0, degree, lanes))
        files[f"twiddles{channel:02}.hex"] = "".join(f"{row:x}\n" for row in rows)
    sizes = {"DEGREE": degree, "WIDTH": width, "CHANNELS": channels, "LANES": lanes, "W": bits, "RADIX": basis.radix}
    return Design(
        module="lattice_multiplier",
        parameters={
            **{name: str(size) for name, size in sizes.items()},
            "PRIMES": literal(basis.primes, bits),
            "SCALES": literal(scales, bits),
            "WEIGHTS": literal(weights, bits),
            "COFACTORS": literal([product // p for p in basis.primes], channels * bits),
            "PRODUCT": literal([product], channels * bits),
        },
        in_bytes=2 * lanes * ceil(width / 8),
        out_bytes=lanes * ceil(channels * bits / 8),
        has_last=True,
        beats=degree // lanes,
        facts={
            "degree": degree,
            "width": width,
            "lanes": lanes,
            "primes": basis.primes,
            "dsps_at_most": lanes * basis.dsps_per_lane,
        },
        files=files,
    )
