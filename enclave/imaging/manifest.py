"""The entries that each kind of image adds to a release manifest."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import boot, disk, eif, tdvf
from .errors import ImageError

Enclave = dict[str, str | list[str] | dict[str, str]]

SIGSTRUCT_BYTES = 1808
ENCLAVE_HASH = slice(960, 992)


@dataclass(frozen=True)
class Platforms:
    """What hardware measures beside an image. The owner supplies it, since no file of ours holds it."""

    azure_snp_paravisors: list[bytes]
    azure_tdx_paravisors: list[bytes]
    google_mrtds: list[bytes]
    google_rtmr0s: list[bytes]
    tdx_rtmr0s: list[bytes]


def kind_of(image: Path) -> str:
    if not (image / "kind").is_file():
        raise ImageError("it is not an image; name a folder from enclave/cloud/build, sgx/sign or vm/pack")
    return _setting(image, "kind")


def enclaves(image: Path, platforms: Platforms) -> list[Enclave]:
    kind = kind_of(image)
    if kind not in MEASURES:
        raise ImageError(f"no hardware measures an image of the kind {kind!r}; leave it out")
    return MEASURES[kind](image, platforms)


def _sgx(image: Path, _: Platforms) -> list[Enclave]:
    signature = (image / "priviot-enclave.sig").read_bytes()
    if len(signature) != SIGSTRUCT_BYTES:
        raise ImageError("priviot-enclave.sig is not a SIGSTRUCT; sign the image again")
    return [{"kind": "sgx", "measurement": signature[ENCLAVE_HASH].hex()}]


def _snp(image: Path, _: Platforms) -> list[Enclave]:
    command = ["sev-snp-measure", "--mode=snp", "--vcpu-type=EPYC-v4", "--output-format=hex"]
    command += [f"--vcpus={_setting(image, 'cpus')}", f"--append={_setting(image, 'cmdline')}"]
    command += ["--ovmf=firmware", "--kernel=kernel", "--initrd=initrd"]
    try:
        measurement = subprocess.check_output(command, cwd=image, text=True).strip()
    except FileNotFoundError:
        raise ImageError("measuring it needs: pip install sev-snp-measure") from None
    except subprocess.CalledProcessError:
        raise ImageError("sev-snp-measure refused it; pack it with OVMF's AmdSev build") from None
    return [{"kind": "snp", "measurement": measurement}]


def _tdx(image: Path, platforms: Platforms) -> list[Enclave]:
    if not platforms.tdx_rtmr0s:
        raise ImageError("RTMR0 depends on the host's QEMU; pass it as --tdx-rtmr0, as enclave/README.md explains")
    firmware = (image / "firmware").read_bytes()
    mrtd = tdvf.mrtd(firmware)
    if tdvf.has_tpm_driver(firmware):
        raise ImageError(
            "its firmware has a driver for a TPM, with which a host can keep the initramfs out of the RTMRs; "
            "pack it with OVMF's IntelTdxX64 build"
        )
    kernel = (image / "kernel").read_bytes()
    initrd = (image / "initrd").read_bytes()
    options = _setting(image, "cmdline")
    # OVMF adds this option, at an end that depends on its version.
    command_lines = [f"{options} initrd=initrd", f"initrd=initrd {options}"]
    return [
        _with_rtmrs("tdx", mrtd, [rtmr0, *boot.direct_rtmrs(kernel, command_line, initrd)])
        for rtmr0 in platforms.tdx_rtmr0s
        for command_line in command_lines
    ]


def _cloud(image: Path, platforms: Platforms) -> list[Enclave]:
    nitro_pcrs = eif.pcrs((image / "worker.eif").read_bytes())
    pcr0 = nitro_pcrs.pop(0)
    found = [_with_pcrs("nitro", pcr0, nitro_pcrs)]

    boot_disk = disk.read(image / "disk.vhd")
    paravisors = {"azure-snp": platforms.azure_snp_paravisors, "azure-tdx": platforms.azure_tdx_paravisors}
    for kind, measurements in paravisors.items():
        found += [_with_pcrs(kind, measurement, boot.disk_pcrs(boot_disk)) for measurement in measurements]
    if platforms.google_mrtds:
        rtmrs = boot.disk_rtmrs(boot_disk)
        for mrtd in platforms.google_mrtds:
            found += [_with_rtmrs("google-tdx", mrtd, [rtmr0, *rtmrs]) for rtmr0 in platforms.google_rtmr0s]
    return found


MEASURES: dict[str, Callable[[Path, Platforms], list[Enclave]]] = {
    "sgx": _sgx,
    "snp": _snp,
    "tdx": _tdx,
    "cloud": _cloud,
}


def _setting(image: Path, name: str) -> str:
    return (image / name).read_text(errors="replace").strip()


def _with_pcrs(kind: str, measurement: bytes, pcrs: dict[int, bytes]) -> Enclave:
    return {"kind": kind, "measurement": measurement.hex(), "pcrs": {str(n): pcr.hex() for n, pcr in pcrs.items()}}


def _with_rtmrs(kind: str, mrtd: bytes, rtmrs: list[bytes]) -> Enclave:
    return {"kind": kind, "measurement": mrtd.hex(), "rtmrs": [rtmr.hex() for rtmr in rtmrs]}
