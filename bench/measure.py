"""Measures processes, and prints Markdown tables."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

ROOT = Path(__file__).resolve().parent.parent
SLOTWISE = ROOT / "target/release/slotwise"
VERDICT_STATUSES = (0, 1, 3)

CommandLine = Sequence[str | Path]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_megabytes: float


def measure_command(command: CommandLine, run_count: int) -> Measurement:
    """Runs `command` `run_count` times. Returns the median wall time and the maximum peak resident memory."""
    durations, peak_kilobytes = [], 0
    for _ in range(run_count):
        with tempfile.NamedTemporaryFile("r") as usage_file:
            start = time.perf_counter()
            result = subprocess.run(
                ["time", "--quiet", "--format=%M", f"--output={usage_file.name}", *command],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )
            durations.append(time.perf_counter() - start)
            if result.returncode not in VERDICT_STATUSES:
                raise SystemExit(
                    f"{' '.join(map(str, command))} exited with status {result.returncode}: {result.stderr}"
                )
            peak_kilobytes = max(peak_kilobytes, int(usage_file.read()))
    return Measurement(statistics.median(durations), peak_kilobytes / 1024)


def run_example(package: str, example: str, *arguments: str | Path, stdout: IO[bytes] | None = None) -> None:
    """Runs a Cargo example. A debug build suffices, because it only generates load for the release binary."""
    # `-p slotwise` selects the same dependency features as the tests do, which avoids a rebuild.
    build_command = ["cargo", "build", "--quiet", "--locked", "-p", "slotwise", "-p", package, "--example", example]
    subprocess.run(build_command, cwd=ROOT, check=True)
    sys.stdout.flush()
    subprocess.run([ROOT / "target/debug/examples" / example, *arguments], stdout=stdout, check=True)


def print_table_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
