"""Creates mon0, a tun device with the hardware type of an 802.15.4 monitor, and writes frames to it.

Each frame on standard input has a one-byte length prefix. The device is removed at the end of the input.
"""

import fcntl
import os
import struct
import sys

TUNSETIFF = 0x400454CA
TUNSETLINK = 0x400454CD
IFF_TUN = 0x0001
ARPHRD_IEEE802154_MONITOR = 805
ETH_P_IEEE802154 = 0x00F6


def main() -> None:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", b"mon0", IFF_TUN))
    fcntl.ioctl(device, TUNSETLINK, ARPHRD_IEEE802154_MONITOR)
    print("ready", flush=True)
    while length := sys.stdin.buffer.read(1):
        frame = sys.stdin.buffer.read(length[0])
        os.write(device, struct.pack(">HH", 0, ETH_P_IEEE802154) + frame)


if __name__ == "__main__":
    main()
