# Installs the tools of hardware/ecc, and builds the oracle. Source it from the repository's root.
# shellcheck shell=bash
source scripts/tools.sh
need_rust
need_debian verilator yosys gcc-riscv64-unknown-elf g++ make
need_python pythondata-cpu-picorv32==1.0.post218 numpy matplotlib
cargo build --quiet --locked --manifest-path hardware/ecc/oracle/Cargo.toml --target-dir target/ecc/oracle
export PYTHONPATH=$PWD/hardware/ecc PYTHONDONTWRITEBYTECODE=1 OPENBLAS_NUM_THREADS=1
