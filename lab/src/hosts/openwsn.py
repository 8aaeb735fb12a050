"""Runs OpenWSN's simulation module behind the node protocol, in Python 2.7 or 3.

The arguments are the module's name, its path, and optionally the directory that contains OpenVisualizer.
The firmware calls `Board.sleep` when it is idle. Each call advances the time and runs one interrupt handler.
"""

import binascii
import collections
import functools
import os
import socket
import struct
import sys
import traceback

MYPY = False
if MYPY:
    from typing import Any, Callable

TICKS_PER_SECOND = 32768
COUNTER_MASK = 0xFFFFFFFF
MAX_RUN_AHEAD_US = 1000000
NEVER = 1 << 62
# The time from "transmit now" to the end of the SFD.
TX_DELAY_TICKS = 7
RSSI_DBM = -60
PREFIX = [0xBB, 0xBB, 0, 0, 0, 0, 0, 0]
HDLC_FLAG, HDLC_ESCAPE, HDLC_MASK = 0x7E, 0x7D, 0x20
# The Python 2 module does not export the numbers of its callbacks.
CALLBACK_NUMBERS = {
    "board_sleep": 1,
    "board_reset": 2,
    "sctimer_setCompare": 4,
    "sctimer_readCounter": 6,
    "sctimer_enable": 7,
    "sctimer_disable": 8,
    "eui64_get": 36,
    "radio_setFrequency": 62,
    "radio_rfOff": 64,
    "radio_loadPacket": 65,
    "radio_txEnable": 66,
    "radio_txNow": 67,
    "radio_rxNow": 69,
    "radio_getReceivedFrame": 70,
    "uart_writeCircularBuffer_FASTSIM": 77,
    "uart_writeBufferByLen_FASTSIM": 78,
    "uart_readByte": 79,
    "LAST": 81,
}

# The firmware prints to standard output, so the protocol uses a copy of it.
PROTOCOL_OUTPUT = os.dup(1)
os.dup2(2, 1)


def write_text(text):  # type: (str) -> None
    data = text.encode("ascii")
    while data:
        data = data[os.write(PROTOCOL_OUTPUT, data) :]


def read_fields():  # type: () -> list[bytes]
    """Reads one line, and splits it into at most three fields. Exits at the end of the input."""
    line = b""
    while not line.endswith(b"\n"):
        chunk = os.read(0, 4096)
        if not chunk:
            os._exit(0)
        line += chunk
    return line.split(None, 2)


def format_hex(data):  # type: (list[int] | bytearray) -> str
    return str(binascii.hexlify(bytearray(data)).decode())


def compute_crc(data):  # type: (list[int]) -> list[int]
    """Returns the CRC-16/X-25 of an HDLC frame, low byte first."""
    crc = 0xFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x8408 if crc & 1 else 0)
    return [~crc & 0xFF, ~crc >> 8 & 0xFF]


def encode_hdlc(payload):  # type: (list[int]) -> list[int]
    frame = [HDLC_FLAG]
    for byte in payload + compute_crc(payload):
        frame += [HDLC_ESCAPE, byte ^ HDLC_MASK] if byte in (HDLC_FLAG, HDLC_ESCAPE) else [byte]
    return frame + [HDLC_FLAG]


def decode_hdlc(frame):  # type: (bytearray) -> bytearray
    """Returns the payload of the bytes between two flags."""
    return frame.replace(b"\x7d\x5e", b"\x7e").replace(b"\x7d\x5d", b"\x7d")[:-2]


class BorderRouter:
    """The user's OpenVisualizer, without its threads and its TUN interface."""

    def __init__(self, board):  # type: (Board) -> None
        def import_class(module, name):  # type: (str, str) -> Any
            return getattr(__import__("openvisualizer." + module, fromlist=[name]), name)

        self.board = board
        self.echo_sequence = 0
        # The event bus holds only weak references.
        self.components = [
            import_class("openlbr.openlbr", "OpenLbr")(False),
            import_class("rpl.rpl", "RPL")(),
            import_class("rpl.topology", "Topology")(),
        ]
        self.bus = import_class("eventbus.eventbusclient", "EventBusClient")("slotwise", [])
        self.bus.register("*", "bytesToMesh", self.send_to_mesh)
        self.bus.register("*", "v6ToInternet", self.print_packet)
        self.bus.dispatch("networkPrefix", PREFIX)
        self.bus.dispatch("infoDagRoot", {"isDAGroot": 1, "eui64": board.eui64})

    def dispatch(self, signal, data):  # type: (str, object) -> None
        """OpenVisualizer runs each handler in a thread, where an exception loses only that packet."""
        try:
            self.bus.dispatch(signal, data)
        except Exception as error:
            self.board.print_line("OpenVisualizer raised %r" % error)

    def send_to_mesh(self, sender, signal, data):  # type: (str, str, tuple[list[int], list[int]]) -> None
        self.board.send_serial_frame([ord("D")] + list(data[0]) + list(data[1]))

    def print_packet(self, sender, signal, data):  # type: (str, str, list[int]) -> None
        kind = "echo reply" if data[6] == socket.IPPROTO_ICMPV6 and data[40] == 129 else "packet"
        source = socket.inet_ntop(socket.AF_INET6, bytes(bytearray(data[8:24])))
        self.board.print_line("%s from %s: %s" % (kind, source, format_hex(data[40:])))

    def send_echo_request(self, address, size="16"):  # type: (str, str) -> None
        """Sends from the host address bbbb::1. An EUI-64 stands for the global address of its node."""
        parts = address.split(":")
        if [len(part) for part in parts] == [2] * 8:
            destination = PREFIX + [int(part, 16) for part in parts]
        else:
            destination = list(bytearray(socket.inet_pton(socket.AF_INET6, address)))
        self.echo_sequence = (self.echo_sequence + 1) % 256
        addresses = PREFIX + [0] * 7 + [1] + destination
        message = [128, 0, 0, 0, 0, 1, 0, self.echo_sequence] + [index % 256 for index in range(int(size))]
        covered = addresses + message
        total = sum(covered[::2]) * 256 + sum(covered[1::2]) + len(message) + socket.IPPROTO_ICMPV6
        message[2:4] = divmod(0xFFFF - total % 0xFFFF, 256)
        header = [0x60, 0, 0, 0] + list(divmod(len(message), 256)) + [int(socket.IPPROTO_ICMPV6), 64]
        self.dispatch("v6ToMesh", header + addresses + message)


class Board:
    """The timer, the radio and the serial port of one mote. Times are in microseconds."""

    def __init__(self, mote, eui64):  # type: (Any, list[int]) -> None
        self.mote = mote
        self.eui64 = eui64
        self.border_router = None  # type: BorderRouter | None
        self.now = 0
        self.horizon = -1
        # A list, so that the firmware reads the counter without running Python code.
        self.counter = [0]
        self.compare_time = NEVER
        self.timer_time = NEVER
        self.channel = 11
        self.is_listening = False
        self.reported_channel = 0
        self.loaded_frame = []  # type: list[int]
        self.received_frame = ([], 0, 0, 0)  # type: tuple[list[int], int, int, int]
        # The time of the start or the end of the mote's own frame.
        self.transmission_time = NEVER
        self.is_transmitting = False
        self.serial_input = collections.deque()  # type: collections.deque[int]
        self.serial_output = bytearray()
        self.reply = []  # type: list[str]

    def list_callbacks(self):  # type: () -> dict[str, Callable[..., object]]
        stop_listening = functools.partial(setattr, self, "is_listening", False)
        return {
            "board_sleep": self.sleep,
            "board_reset": self.reset,
            "sctimer_setCompare": self.set_compare,
            "sctimer_readCounter": functools.partial(self.counter.__getitem__, 0),
            "sctimer_enable": lambda: setattr(self, "timer_time", self.compare_time),
            "sctimer_disable": functools.partial(setattr, self, "timer_time", NEVER),
            "eui64_get": lambda: self.eui64,
            "radio_setFrequency": functools.partial(setattr, self, "channel"),
            "radio_rfOff": stop_listening,
            "radio_loadPacket": self.load_frame,
            "radio_txEnable": stop_listening,
            "radio_txNow": self.start_transmission,
            "radio_rxNow": functools.partial(setattr, self, "is_listening", True),
            "radio_getReceivedFrame": lambda: self.received_frame,
            "uart_writeCircularBuffer_FASTSIM": self.write_serial_bytes,
            "uart_writeBufferByLen_FASTSIM": self.write_serial_bytes,
            "uart_readByte": self.serial_input.popleft,
        }

    def compute_time(self, tick_count):  # type: (int) -> int
        """Returns the time at which the counter has advanced by `tick_count`."""
        return -((self.now * TICKS_PER_SECOND // 1000000 + tick_count) * -1000000 // TICKS_PER_SECOND)

    def set_compare(self, value):  # type: (int) -> None
        tick_count = (value - self.counter[0]) & COUNTER_MASK
        is_past = tick_count > COUNTER_MASK // 2
        self.timer_time = self.compare_time = self.now if is_past else self.compute_time(tick_count)

    def load_frame(self, items):  # type: (list[Any]) -> None
        """The Python 3 module wraps each byte in a tuple."""
        self.loaded_frame = [item[0] if isinstance(item, tuple) else item for item in items]

    def start_transmission(self):  # type: () -> None
        self.transmission_time, self.is_transmitting = self.compute_time(TX_DELAY_TICKS), False

    def print_line(self, text):  # type: (str) -> None
        self.reply.append("print %d %s\n" % (self.now, text))

    def reset(self):  # type: () -> None
        """The lab ends this process when it executes the action."""
        write_text("".join(self.reply) + "reset %d\nsleep %d\n" % (self.now, self.now))
        read_fields()

    def send_serial_frame(self, payload):  # type: (list[int]) -> None
        self.serial_input.extend(encode_hdlc(payload))

    def write_serial_bytes(self, data):  # type: (list[int]) -> None
        frames = (self.serial_output + bytearray(data)).split(b"\x7e")
        self.serial_output = frames.pop()
        for frame in frames:
            # Status frames are frequent, and are not logged.
            if frame and frame[0] != 0x53:
                self.handle_serial_frame(decode_hdlc(frame))

    def handle_serial_frame(self, frame):  # type: (bytearray) -> None
        if frame[:1] == b"D" and self.border_router:
            self.border_router.dispatch("fromMote.data", (list(frame[16:24]), list(frame[24:])))
        elif len(frame) == 9 and frame[0] in bytearray(b"VIWUEC"):
            self.print_line("%c: component %d, code %d, arguments %d and %d" % struct.unpack(">BxxBBHH", bytes(frame)))
        else:
            self.print_line("serial frame " + format_hex(frame))

    def execute_command(self, line):  # type: (str) -> None
        words = line.split()
        try:
            if words[0] == "ping" and self.border_router:
                self.border_router.send_echo_request(*words[1:])
            elif words[0] == "serial":
                self.send_serial_frame(list(bytearray(binascii.unhexlify(words[1]))))
            else:
                raise ValueError(words[0])
        except (IndexError, TypeError, ValueError, socket.error):
            self.print_line("expected `serial HEX`, or `ping ADDRESS [BYTES]` at a root with OpenVisualizer")

    def sleep(self):  # type: () -> None
        """The firmware ignores exceptions, so this ends the process."""
        try:
            while not self.run_interrupt():
                pass
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    def run_interrupt(self):  # type: () -> bool
        """Returns whether an interrupt handler ran."""
        if self.serial_input and self.horizon >= 0:
            self.mote.uart_isr_rx()
            return True
        time = min(self.timer_time, self.transmission_time)
        channel = self.channel if self.is_listening else 0
        if time > self.now or self.horizon < 0:
            if channel != self.reported_channel:
                self.reply.append("listen %d %d\n" % (self.now, channel) if channel else "off %d\n" % self.now)
                self.reported_channel = channel
            if channel or time > self.horizon:
                return self.exchange_event(time)
            self.now = time
            self.counter[0] = time * TICKS_PER_SECOND // 1000000 & COUNTER_MASK
        if time == self.timer_time:
            self.timer_time = self.compare_time = NEVER
            self.mote.sctimer_isr()
        elif self.is_transmitting:
            self.transmission_time, self.is_transmitting = NEVER, False
            self.mote.radio_isr_endFrame(self.counter[0])
        else:
            # The last two bytes are a placeholder for the FCS.
            self.reply.append("send %d %d %s\n" % (time, self.channel, format_hex(self.loaded_frame[:-2])))
            self.transmission_time, self.is_transmitting = time + (len(self.loaded_frame) + 1) * 32, True
            self.mote.radio_isr_startFrame(self.counter[0])
        return True

    def exchange_event(self, wake_time):  # type: (int) -> bool
        """Ends the current reply, and handles the next event. Returns whether an interrupt handler ran."""
        if self.horizon >= 0:
            self.reply.append("sleep %d %d\n" % (self.now, wake_time) if wake_time < NEVER else "sleep %d\n" % self.now)
            write_text("".join(self.reply))
            self.reply = []
        fields = read_fields()
        keyword, self.now = fields[0], int(fields[1])
        self.horizon = self.now + MAX_RUN_AHEAD_US
        self.counter[0] = self.now * TICKS_PER_SECOND // 1000000 & COUNTER_MASK
        if keyword == b"wake":
            return False
        if keyword == b"start":
            self.mote.radio_isr_startFrame(self.counter[0])
        elif keyword in (b"frame", b"damaged"):
            frame = list(bytearray(binascii.unhexlify(b"".join(fields[2:]).strip())))
            self.received_frame = (frame + [0, 0], RSSI_DBM, 255, int(keyword == b"frame"))
            self.mote.radio_isr_endFrame(self.counter[0])
        elif keyword == b"input":
            self.execute_command(str(b"".join(fields[2:]).decode("ascii", "ignore")))
        return True


def load_module(name, path):  # type: (str, str) -> Any
    if sys.version_info[0] == 2:
        return __import__("imp").load_dynamic(name, path)
    from importlib.machinery import ExtensionFileLoader, ModuleSpec

    loader = ExtensionFileLoader(name, path)
    return loader.create_module(ModuleSpec(name, loader, origin=path))


def create_board(module, eui64):  # type: (Any, list[int]) -> Board
    mote = module.OpenMote() if hasattr(module, "OpenMote") else module
    numbers = {name: getattr(module, "MOTE_NOTIF_" + name, number) for name, number in CALLBACK_NUMBERS.items()}
    try:
        # A module refuses a number above that of its last callback, which shows whether the numbers still apply.
        mote.set_callback(numbers["LAST"] + 1, int)
    except TypeError:
        pass
    else:
        raise ImportError("it has more than %d callbacks, so their numbers are unknown" % numbers["LAST"])
    for number in range(numbers["LAST"]):
        mote.set_callback(number, int)
    board = Board(mote, eui64)
    for name, callback in board.list_callbacks().items():
        mote.set_callback(numbers[name], callback)
    return board


def main():  # type: () -> None
    address, _, role = read_fields()[2].split()
    component = "the module"
    try:
        eui64 = list(bytearray(binascii.unhexlify(address.replace(b":", b""))))
        board = create_board(load_module(sys.argv[1], sys.argv[2]), eui64)
        if role == b"root":
            # The command makes the mote a root, with a prefix, a key index and a key.
            board.send_serial_frame([ord("R"), ord("Y")] + PREFIX + [1] + [0] * 16)
        if role == b"root" and sys.argv[3:]:
            component = "OpenVisualizer"
            sys.path.insert(0, sys.argv[3])
            board.border_router = BorderRouter(board)
    except Exception as error:
        details = (sys.version_info[0], sys.version_info[1], component, repr(error))
        write_text("error Python %d.%d cannot load %s: %s\n" % details)
        return
    write_text("ready 1\n")
    board.mote.supply_on()


main()
