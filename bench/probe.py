"""The time of `slotwise probe` with every built-in probe, on all cores."""

import argparse
import json
import tempfile
from pathlib import Path

from .measure import SLOTWISE, CommandLine, measure_command, print_row, print_table_header

RUN_COUNT = 3


def measure_probes(arguments: argparse.Namespace) -> None:
    print_table_header("Device", "Probes that apply", "Seconds")
    for device in ["reference", *(f"cooja:{library}" for library in arguments.cooja)]:
        with tempfile.TemporaryDirectory() as directory:
            report_path = Path(directory, "report.json")
            flags: CommandLine = ["--state", directory, "--format", "json", "-o", report_path]
            keys = [f"--key={key}" for key in arguments.key]
            seconds = measure_command([SLOTWISE, "probe", device, *flags, *keys], RUN_COUNT).seconds
            tests = json.loads(report_path.read_text())["tests"]
        if not tests:
            raise SystemExit(f"{device} did not join; give its keys with --key")
        print_row(Path(device).name, str(sum(test["verdict"] != "none" for test in tests)), f"{seconds:.1f}")
