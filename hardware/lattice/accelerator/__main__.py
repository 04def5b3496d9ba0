"""Turns a degree, a width and a budget of DSP blocks into RTL parameters, and reports cycles and resources."""

import argparse
import json
import sys
from pathlib import Path

from . import multiplier, sampler, tools
from .design import Refusal


def parse() -> argparse.Namespace:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    common.add_argument("--no-synthesis", action="store_true", help="report only cycles, which takes seconds")
    common.add_argument("--route", action="store_true", help="also place and route on an ECP5, for the clock")
    common.add_argument("--json", action="store_true", help="print one JSON document")
    parser = argparse.ArgumentParser(prog="hardware/lattice/configure", description=__doc__)
    designs = parser.add_subparsers(dest="design", required=True)
    product = designs.add_parser("multiplier", parents=[common], help="products modulo x^DEGREE + 1")
    product.add_argument("--degree", type=int, required=True)
    product.add_argument("--width", type=int, required=True, help="bits of a coefficient")
    product.add_argument("--dsps", type=int, required=True, help="the most DSP blocks to use")
    modulus = product.add_mutually_exclusive_group()
    modulus.add_argument("--prime", type=int, help="the modulus [default: a prime of WIDTH bits, up to 32]")
    modulus.add_argument("--any-modulus", action="store_true", help="RNS channels, as above 32 bits")
    gaussian = designs.add_parser("sampler", parents=[common], help="the discrete Gaussian sampler")
    gaussian.add_argument("--sigma", type=float, default=3.2)
    return parser.parse_args()


def configure(options: argparse.Namespace) -> dict[str, object]:
    if options.design == "sampler":
        design = sampler.design(options.sigma)
    else:
        design = multiplier.design(options.degree, options.width, options.dsps, options.prime, options.any_modulus)
    folder = options.output.resolve()
    design.write(folder)
    cycles = tools.simulate(design, folder)
    report = {**design.facts, "cycles": cycles}
    if options.no_synthesis:
        tools.elaborate(folder)
    else:
        report.update(tools.synthesise(folder))
    if options.route:
        routed = tools.route(design, folder)
        report.update(routed, microseconds=round(cycles / routed["megahertz"], 2))
    return report


def main() -> None:
    options = parse()
    try:
        report = configure(options)
    except Refusal as refusal:
        sys.exit(str(refusal))
    except OSError as error:
        sys.exit(f"error: {error}\nhint: check the output folder, and that the tools are installed")
    if options.json:
        print(json.dumps(report))
    else:
        print("\n".join(f"{name.replace('_', ' '):18}{value}" for name, value in report.items()))
        print("These come from simulation and synthesis, not from a board.")


main()
