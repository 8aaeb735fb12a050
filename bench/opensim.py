"""Runs two motes in OpenVisualizer's OpenSim engine, in Python 2.7, and prints the simulated seconds per second.

The arguments are the path of `oos_openwsn.so`, OpenVisualizer's directory and the path of `openwsnmodule_obj.h`.
"""

import os
import sys
import time

MYPY = False
if MYPY:
    from typing import Any

MEASURED_SECONDS = 10
ROOT_COMMAND = "RY" + "\xbb\xbb" + "\0" * 6 + "\x01" + "\0" * 16


def import_module(name):  # type: (str) -> Any
    return __import__("openvisualizer." + name, fromlist=["_"])


def main():  # type: () -> None
    module_path, openvisualizer_directory, header_path = sys.argv[1:]
    sys.path.insert(0, openvisualizer_directory)
    module = __import__("imp").load_dynamic("oos_openwsn", module_path)
    engine = import_module("simengine.simengine").SimEngine("fully-meshed")
    handlers = import_module("simengine.motehandler")
    handlers.read_notif_ids(header_path)
    engine.start()
    engine.pause()
    probes = []
    for _ in range(2):
        mote = handlers.MoteHandler(module.OpenMote(), False)
        engine.indicate_new_mote(mote)
        probes.append(import_module("motehandler.moteprobe.emulatedmoteprobe").EmulatedMoteProbe(mote))
        engine.timeline.schedule_event(0, mote.get_id(), mote.hw_supply.switch_on, mote.hw_supply.INTR_SWITCHON)
    engine.resume()
    time.sleep(1)
    probes[0]._send_data(ROOT_COMMAND)
    start_time = engine.timeline.get_current_time()
    time.sleep(MEASURED_SECONDS)
    print((engine.timeline.get_current_time() - start_time) / MEASURED_SECONDS)
    sys.stdout.flush()
    # The threads of the motes never end.
    os._exit(0)


main()
