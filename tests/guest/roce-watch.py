# SPDX-License-Identifier: GPL-2.0
"""roce-watch.py NETDEV: one line for each new kind of RoCE packet over IPv4."""

import socket
import sys

ETH_P_ALL = 3
ROCE_PORT = (4791).to_bytes(2, "big")
CM_REQ = b"\x00\x10"
BTH, MAD = 42, 62
REQ = MAD + 24


def describe(frame):
    if frame[12:14] != b"\x08\x00" or frame[36:38] != ROCE_PORT:
        return None
    source = socket.inet_ntoa(frame[26:30])
    if frame[BTH + 5 : BTH + 8] != b"\x00\x00\x01":
        return f"data {source} tos={frame[15]}"
    if frame[MAD + 16 : MAD + 18] != CM_REQ:
        return None
    return (
        f"connect {source} retries={frame[REQ + 47] & 7}"
        f" rnr_retries={frame[REQ + 50] & 7} ack_exponent={frame[REQ + 95] >> 3}"
    )


def main():
    link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    link.bind((sys.argv[1], ETH_P_ALL))
    seen = {None}
    print("watching", flush=True)
    while True:
        line = describe(link.recv(256))
        if line not in seen:
            seen.add(line)
            print(line, flush=True)


main()
