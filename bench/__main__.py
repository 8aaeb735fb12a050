"""Benchmarks every interface of a release build, and prints the tables of docs/performance.md."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from . import broker, medium, offline, page, probe, simulation, watch


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        "files": offline.measure_files,
        "decrypting": offline.measure_decryption,
        "growth": offline.measure_scaling,
        "watch": watch.measure_watch,
        "page": page.measure_page,
        "broker": broker.measure_remote_session,
        "veth": medium.measure_veth_agent,
        "lab": medium.measure_lab_latency,
        "simulation": lambda: simulation.measure_simulation(arguments),
        "probe": lambda: probe.measure_probes(arguments),
    }
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; all by default")
    parser.add_argument("--capture", type=Path, help="measure only check, dissect and stats, on this capture")
    simulation.add_firmware_arguments(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part: {', '.join(sorted(unknown))}")
    print(f"{os.cpu_count()} cores; {offline.get_tshark_version()}")
    if arguments.capture:
        offline.measure_user_capture(arguments.capture)
        return
    for part in arguments.parts or parts:
        parts[part]()


main()
