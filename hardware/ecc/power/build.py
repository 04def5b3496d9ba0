"""Builds the simulator and firmware images under target/ecc."""

import hashlib
import json
import re
import shutil
import subprocess
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

ECC = Path(__file__).resolve().parents[1]
BUILT = ECC.parents[1] / "target/ecc"
PICORV32 = Path(str(files("pythondata_cpu_picorv32"))) / "verilog/picorv32.v"
PACKAGE = ECC / "rtl/p256_pkg.sv"
RTL = [PACKAGE, *sorted(set(ECC.glob("rtl/*.sv")) - {PACKAGE})]
WARNINGS = ["-Wall", "-Wextra", "-Werror"]


def tool(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{done.stdout}{done.stderr}error: {command[0]} failed")
    return done.stdout


def flip_flops(folder: Path) -> list[str]:
    """The registers that survive Yosys's synthesis front end, so that nobody picks what the power model sees."""
    netlist = folder / "netlist.json"
    script = f"""
        read_verilog -sv -defer {" ".join(f'"{path}"' for path in [*RTL, PICORV32])}
        hierarchy -check -top ecc_soc; proc -norom -noopt
        setattr -set declared_register 1 t:$dff %co:+[Q] w:* %i
        flatten; opt_expr; opt_clean; opt -fast -nosdff -nodffe; memory_collect
        check -assert; select -assert-none t:$*latch*
        write_json "{netlist}"
    """
    tool("yosys", "-q", "-p", script)
    top = json.loads(netlist.read_text())["modules"]["ecc_soc"]
    cells = top["cells"].values()
    stored = {bit for cell in cells if cell["type"] == "$dff" for bit in cell["connections"]["Q"]}
    names = {cell["parameters"]["MEMID"].lstrip("\\") for cell in cells if cell["type"] == "$mem_v2"}
    for name, net in top["netnames"].items():
        if "declared_register" in net["attributes"] and not net["hide_name"] and stored & set(net["bits"]):
            stored -= set(net["bits"])
            names.add(name)
    if stored:
        raise SystemExit(f"error: {len(stored)} flip-flops have no name, so the power model would miss them")
    # The RAM's cells are not flip-flops. Its output register is counted.
    return sorted(names - {"ram"})


def simulator() -> Path:
    """The library of sim/harness.cpp. It is rebuilt when a source, a tool or the processor changes."""
    folder = BUILT / "simulator"
    library = folder / "simulator.so"
    stamp = folder / "stamp"
    harness = ECC / "sim/harness.cpp"
    configuration = ECC / "sim/harness.vlt"
    inputs = [path.read_text() for path in [*RTL, PICORV32, harness, configuration, Path(__file__)]]
    inputs += [tool("verilator", "--version"), tool("g++", "-march=native", "-Q", "--help=target")]
    digest = hashlib.sha256("".join(inputs).encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return library

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    registers = flip_flops(folder)
    leaves = sorted({name.rsplit(".", 1)[-1] for name in registers})
    visible = folder / "registers.vlt"
    visible.write_text("`verilator_config\n" + "".join(f'public_flat_rd -module "*" -var "{n}"\n' for n in leaves))
    # Yosys counts an `else if` as a generate block of its own, and Verilator does not.
    paths = (re.sub(r"(genblk\d+\.)(genblk\d+\.)+", r"\1", name) for name in registers)
    members = (f"ecc_soc.{path}".replace(".", "__DOT__") for path in paths)
    (folder / "registers.inc").write_text("".join(f"REGISTER({member})\n" for member in members))

    tool(
        *("verilator", "--cc", "-Wall", "-O3", "--flatten", "--timescale", "1ns/1ps", "--top-module", "ecc_soc"),
        *("--x-assign", "0", "--x-initial", "0", "--Mdir", str(folder)),
        *(configuration, visible, *RTL, PICORV32),
    )
    runtime = Path(tool("verilator", "--getenv", "VERILATOR_ROOT").strip()) / "include"
    compiler: list[str | Path] = ["g++", "-std=c++20", "-fPIC", "-march=native", "-fno-semantic-interposition"]
    compiler += ["-isystem", runtime, "-isystem", runtime / "vltstd", "-isystem", folder]
    units = {
        # The model stores single words and soon loads them again, which vector loads make twice as slow.
        "model": (["-O3", "-fno-tree-vectorize", "-fno-store-merging"], sorted(folder.glob("*.cpp"))),
        "runtime": (["-O1"], [runtime / f"verilated{part}.cpp" for part in ("", "_dpi", "_threads")]),
    }
    for unit, (flags, sources) in units.items():
        text = "".join(f'#include "{source}"\n' for source in sources)
        tool(*compiler, *flags, "-c", "-x", "c++", "-", "-o", folder / f"{unit}.o", stdin=text)
    tool(*compiler, *WARNINGS, "-O3", "-shared", harness, *(folder / f"{unit}.o" for unit in units), "-o", library)
    stamp.write_text(digest)
    return library


def firmware(name: str, sources: Sequence[Path]) -> bytes:
    """The RAM image of firmware/NAME.c with `sources`."""
    elf = BUILT / f"{name}.elf"
    image = BUILT / f"{name}.bin"
    tool(
        *("riscv64-unknown-elf-gcc", "-march=rv32im", "-mabi=ilp32", "-std=c99", "-O2", "-ffreestanding", "-nostdlib"),
        *(*WARNINGS, "-Wpedantic", "-Wconversion", f"-I{ECC}/driver", f"-T{ECC}/firmware/link.ld"),
        *(ECC / "firmware/start.S", ECC / f"firmware/{name}.c", *sources),
        f"-o{elf}",
    )
    tool("riscv64-unknown-elf-objcopy", "-O", "binary", elf, image)
    return image.read_bytes()


def generated(name: str, text: str) -> Path:
    BUILT.mkdir(parents=True, exist_ok=True)
    (BUILT / name).write_text(text)
    return BUILT / name
