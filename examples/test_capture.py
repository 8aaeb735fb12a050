"""Tests on the JSON of Slotwise. Run `pytest examples` with `slotwise` on the PATH."""

import json
import subprocess
from pathlib import Path

CAPTURE = Path(__file__).parent.parent / "captures/contiki-ng/control-sixp.pcap"


def run_slotwise(*arguments):
    result = subprocess.run(["slotwise", *arguments], capture_output=True, text=True, check=False)
    assert result.returncode != 2, result.stderr
    return result.stdout


def test_every_node_grants_only_offered_cells():
    report = json.loads(run_slotwise("check", CAPTURE, "--format", "json"))
    results = {node["rules"].get("sixp.granted-cell-offered") for node in report["nodes"]}
    assert results - {None} == {"pass"}


def test_every_add_request_offers_enough_cells():
    lines = run_slotwise("dissect", CAPTURE, "--filter", 'sixp.code == "add"').splitlines()
    requests = [json.loads(line)["sixp"] for line in lines]
    assert requests
    assert all(len(request["cells"]) >= request["num_cells"] for request in requests)
