"""Makes a software key a real /dev/hidraw device, until this is ended: uhid.py PORT

PORT is a character device that carries the key's 64-byte reports, such as a virtual machine's serial port whose other
end is the key's socket. The structures are those of <linux/uhid.h>.
"""

import os
import select
import struct
import sys

OUTPUT, CREATE2, INPUT2 = 6, 11, 12
EVENT_SIZE = 4380
BUS_USB = 3
# The IDs that pid.codes sets aside for tests.
VENDOR, PRODUCT = 0x1209, 0x0001
REPORT = 64
# FIDO's usage page and its CTAPHID usage, with a report of 64 bytes in each direction.
DESCRIPTOR = bytes.fromhex("06d0f1 0901 a101  0920 1500 26ff00 7508 9540 8102  0921 1500 26ff00 7508 9540 9102  c0")


def relay(port: int, kernel: int) -> None:
    identity = (b"Mortise software key", b"", b"", len(DESCRIPTOR), BUS_USB, VENDOR, PRODUCT, 0, 0)
    os.write(kernel, struct.pack("=I128s64s64sHHIIII", CREATE2, *identity) + DESCRIPTOR)
    report = b""
    while True:
        ready, _, _ = select.select([port, kernel], [], [])
        if kernel in ready:
            event = os.read(kernel, EVENT_SIZE)
            if struct.unpack_from("=I", event) == (OUTPUT,):
                # The first byte is the report's number, which the wire does not carry.
                data, size = struct.unpack_from("=4096sH", event, 4)
                os.write(port, data[1:size])
        if port in ready:
            if not (part := os.read(port, REPORT - len(report))):
                return
            report += part
            if len(report) == REPORT:
                os.write(kernel, struct.pack("=IH", INPUT2, REPORT) + report)
                report = b""


if __name__ == "__main__":
    relay(os.open(sys.argv[1], os.O_RDWR), os.open("/dev/uhid", os.O_RDWR))
