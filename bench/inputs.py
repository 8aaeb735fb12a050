"""The input captures of the benchmarks. They are generated once, and cached in target/."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .measure import ROOT, run_example

CACHE_DIRECTORY = ROOT / "target/bench"
# The frame count of one network run. A longer input repeats the run, with a pause between repetitions.
FRAMES_PER_RUN = 100_000
PAUSE_SECONDS = 600
TRACE_KEYS = (b"the key of EBs..".hex(), b"the key of data.".hex())
CONTIKI_KEYS = (b"6TiSCH minimal15".hex(), "deadbeeffacecafe" * 2)


@dataclass(frozen=True)
class InputCapture:
    title: str
    path: Path
    frame_count: int
    keys: tuple[str, ...] = ()

    @property
    def key_flags(self) -> list[str]:
        return [argument for index, key in enumerate(self.keys, 1) for argument in ("--key", f"{index}={key}")]


def load_small_capture() -> InputCapture:
    return load_capture(ROOT / "captures/contiki-ng/secured.pcap", "small, secured", CONTIKI_KEYS)


def load_capture(path: Path, title: str, keys: tuple[str, ...] = ()) -> InputCapture:
    return InputCapture(title, path, int(_query_capinfos(path, "-c")), keys)


def generate_capture(title: str, node_count: int, frame_count: int, kind: str = "plain") -> InputCapture:
    """Returns the capture of a synthetic network, and generates it if it is not cached."""
    path = CACHE_DIRECTORY / f"{kind}-{node_count}-{frame_count}.pcapng"
    if not path.exists():
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE_DIRECTORY) as temp_directory:
            temp_path = Path(temp_directory) / "generated.pcapng"
            if frame_count <= FRAMES_PER_RUN or kind == "noise":
                with temp_path.open("wb") as output_file:
                    run_example(
                        "slotwise-encoder", "busy_network", str(node_count), str(frame_count), kind, stdout=output_file
                    )
            else:
                _repeat_tenfold(generate_capture(title, node_count, frame_count // 10, kind).path, temp_path)
            temp_path.rename(path)
    return InputCapture(title, path, frame_count, TRACE_KEYS if kind == "secured" else ())


def shift_timestamps(source: Path, seconds: float, target: Path) -> Path:
    subprocess.run(["editcap", "-t", str(seconds), source, target], check=True)
    return target


def read_duration_seconds(path: Path) -> float:
    return float(_query_capinfos(path, "-u"))


def _repeat_tenfold(source: Path, target: Path) -> None:
    period = int(read_duration_seconds(source)) + PAUSE_SECONDS
    runs = [shift_timestamps(source, run * period, target.with_name(f"{run}.pcapng")) for run in range(10)]
    subprocess.run(["mergecap", "-a", "-w", target, *runs], check=True)


def _query_capinfos(path: Path, flag: str) -> str:
    return subprocess.check_output(["capinfos", "-Tr", flag, path], text=True).split("\t")[-1]
