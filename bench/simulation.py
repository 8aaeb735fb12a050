"""The speed of the lab in virtual time, on one core and including the verdict."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from .measure import ROOT, SLOTWISE, CommandLine, measure_command, print_row, print_table_header

SIMULATED_SECONDS = 1800
RUN_COUNT = 3
ONE_CORE = ("taskset", "--cpu-list", "0")


def add_firmware_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("firmware for the parts `simulation` and `probe`")
    group.add_argument("--cooja", action="append", default=[], metavar="LIBRARY", help="a Cooja mote; repeatable")
    group.add_argument("--key", action="append", default=[], help="a link key of the probed motes; repeatable")
    group.add_argument(
        "--openwsn",
        nargs=4,
        metavar=("MODULE", "PYTHON", "OPENVISUALIZER", "HEADER"),
        help="oos_openwsn.so, Python 2.7, OpenVisualizer's directory and openwsnmodule_obj.h",
    )


def measure_simulation(arguments: argparse.Namespace) -> None:
    print_table_header("Nodes", "Frames", "Simulated seconds per second", "Ratio to OpenSim")
    for width, height in ((4, 1), (5, 5), (10, 10), (15, 15)):
        _measure_grid("reference", width, height, ["--node=*=reference"])
    for library in arguments.cooja:
        _measure_grid(Path(library).name, 4, 1, [f"--node=*=cooja:{library}"])
    if arguments.openwsn:
        module, python, openvisualizer, header = arguments.openwsn
        command = [*ONE_CORE, python, "-B", ROOT / "bench/opensim.py", module, openvisualizer, header]
        opensim_speed = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()[-1])
        flags = [f"--node=*=openwsn:{module}", "--python", python, "--openvisualizer", openvisualizer]
        _measure_grid("OpenWSN", 2, 1, flags, opensim_speed)
        _measure_grid("OpenWSN", 4, 1, flags)


def _build_scenario(width: int, height: int) -> dict[str, object]:
    """A line has its root at one end, and a grid in its centre."""
    names = {(x, y): f"n{x:02}-{y:02}" for x in range(width) for y in range(height)}
    root = (width // 2, height // 2) if height > 1 else (0, 0)
    nodes = {name: {"root": position == root} for position, name in names.items()}
    links = [
        {"between": [name, names[neighbour]]}
        for (x, y), name in names.items()
        for neighbour in ((x + 1, y), (x, y + 1))
        if neighbour in names
    ]
    topology = {"net": {"nodes": nodes, "links": links}}
    return {"clock": "virtual", "duration": f"{SIMULATED_SECONDS}s", "topology": topology}


def _measure_grid(label: str, width: int, height: int, flags: CommandLine, opensim_speed: float | None = None) -> None:
    with tempfile.TemporaryDirectory() as directory:
        scenario_path, report_path = Path(directory, "scenario.yaml"), Path(directory, "report.json")
        scenario_path.write_text(json.dumps(_build_scenario(width, height)))
        output_flags: CommandLine = ["--state", directory, "--format", "json", "-o", report_path]
        command = [*ONE_CORE, SLOTWISE, "lab", "run", scenario_path, *output_flags, *flags]
        speed = SIMULATED_SECONDS / measure_command(command, RUN_COUNT).seconds
        report = json.loads(report_path.read_text())
    if report["lab"]["troubles"]:
        raise SystemExit(f"{label}: {report['lab']['troubles']}")
    ratio = f"{speed / opensim_speed:.1f}x (OpenSim: {opensim_speed:.0f})" if opensim_speed else ""
    print_row(f"{label}, {width} x {height}", f"{report['capture']['frames']:,}", f"{speed:,.0f}", ratio)
