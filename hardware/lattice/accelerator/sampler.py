"""The Gaussian sampler's table."""

from decimal import Decimal, localcontext

from .design import Design, Refusal, literal

PRECISION_BITS = 127


def design(sigma: float) -> Design:
    if not 1 <= sigma <= 9:
        raise Refusal(f"a deviation of {sigma} is outside 1 to 9", "FV uses 3.2")
    with localcontext(prec=90):
        weights = [(-Decimal(x * x) / (2 * Decimal(str(sigma)) ** 2)).exp() for x in range(200)]
        total = 2 * sum(weights) - 1
        tails = [int(2 * sum(weights[k + 1 :]) * 2**PRECISION_BITS / total) for k in range(199)]
    tails = [tail for tail in tails if tail > 0]
    return Design(
        module="lattice_gaussian",
        parameters={"ENTRIES": str(len(tails)), "TAILS": literal(tails, PRECISION_BITS)},
        in_bytes=16,
        out_bytes=1,
        has_last=False,
        beats=1024,
        facts={"sigma": sigma, "largest": len(tails), "samples": 1024},
    )
