# Builds the program that asks FLINT for products. Source it from the repository's root.
# shellcheck shell=bash
source scripts/tools.sh
need_rust
need_debian libflint-dev
mkdir -p target/lattice
cc -O2 -Wall -Wextra -Werror -o target/lattice/flint bench/lattice/flint.c -lflint -lgmp
