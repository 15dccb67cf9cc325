# SPDX-License-Identifier: GPL-2.0
"""Takes the place of a server's socket on this host, for shm.sh.

kernel IP PORT: answers kio.ko until that lends pages, checks what /dev/rio then
allows, and spoils its ring.
relay IP PORT OTHER_IP: passes each connection on to the socket of OTHER_IP.
"""

import errno
import fcntl
import mmap
import os
import select
import socket
import struct
import sys
import time

MAGIC = 0x5078614D
ATTACH, BELL = 0x4010BB60, 0xBB61
FROM_KERNEL, ACCEPT = 2, 3
IMMEDIATE, LOAN = 0, 7
HELLO = 0x100
RECORDS = 256
RING = RECORDS + (128 << 10)


def name_of(ip):
    return f"\0rio/{socket.inet_aton(ip).hex()}:{int(sys.argv[3]):04x}"


def new_socket():
    return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def refuses(code, call, *args):
    try:
        call(*args)
    except OSError as error:
        assert error.errno == code, (call, args, error)
    else:
        raise AssertionError(f"{call} allows {args}")


def frames(shared):
    """Yields what the kernel sends, which is too little to wrap."""
    head, deadline = 0, time.monotonic() + 100
    while True:
        while struct.unpack_from("I", shared)[0] == head:
            assert time.monotonic() < deadline, "no frame has come"
            time.sleep(0.01)
        size = struct.unpack_from("I", shared, RECORDS + head + 4)[0]
        yield shared[RECORDS + head + 8 : RECORDS + head + 8 + size]
        head += (8 + size + 63) & ~63


def answer_hello(device, shared, hello):
    ids, store = hello[8:24], hello[64:80]
    reply = struct.pack("<II16sII16sQ", 56, HELLO | 1, ids, 0, 1, store, 0)
    frame = struct.pack("<IHHII", MAGIC, 1, IMMEDIATE, 72, 0) + reply
    shared[RING + RECORDS : RING + RECORDS + 80] = struct.pack("II", 1, 72) + frame
    struct.pack_into("I", shared, RING, 128)
    fcntl.ioctl(device, BELL)


def check_loan(device, frame):
    key, size = struct.unpack_from("<II", frame, 40)
    at = key << 32
    assert os.pwrite(device, bytes(size), at) == size
    refuses(errno.EACCES, os.pwrite, device, bytes(size + 1), at)
    refuses(errno.EACCES, os.pwrite, device, b"x", at + size)
    refuses(errno.EACCES, os.pwrite, device, b"x", at + (256 << 32))
    refuses(errno.EACCES, os.pwrite, device, b"x", 255 << 32)
    refuses(errno.EACCES, os.pread, device, 1, at)
    return at


def play_server(peer, offer):
    device = os.open("/dev/rio", os.O_RDWR)
    refuses(errno.ENOTCONN, os.pread, device, 1, 0)
    refuses(errno.ENOENT, fcntl.ioctl, device, ATTACH, bytes(16))
    fcntl.ioctl(device, ATTACH, offer[8:24])
    refuses(errno.EBUSY, fcntl.ioctl, device, ATTACH, offer[8:24])
    refuses(errno.EINVAL, mmap.mmap, device, 4 * RING)
    shared = mmap.mmap(device, 2 * RING)
    terms = offer[40:64] + struct.pack("<II", 8 << 20, 0)
    peer.send(struct.pack("<IHBB16s56s", MAGIC, 1, ACCEPT, 32, b"", terms))

    for frame in frames(shared):
        kind = struct.unpack_from("<H", frame, 6)[0]
        if kind == IMMEDIATE and struct.unpack_from("<I", frame, 20)[0] == HELLO:
            answer_hello(device, shared, frame[16:])
        elif kind == LOAN:
            break
    at = check_loan(device, frame)
    struct.pack_into("I", shared, RING, 1 << 30)
    fcntl.ioctl(device, BELL)
    assert peer.recv(1) == b""
    time.sleep(0.5)
    refuses(errno.EACCES, os.pwrite, device, b"x", at)


def await_kernel(door):
    while True:
        peer, _ = door.accept()
        offer = peer.recv(80)
        if offer[6] == FROM_KERNEL:
            return play_server(peer, offer)
        peer.send(b"nonsense")
        peer.close()


def relay(door):
    other = {}
    while True:
        for ready in select.select([door, *other], [], [])[0]:
            if ready is door:
                near, far = door.accept()[0], new_socket()
                far.bind("")
                far.connect(name_of(sys.argv[4]))
                other.update({near: far, far: near})
            elif ready in other:
                try:
                    data, files, _, _ = socket.recv_fds(ready, 80, 3)
                    if data:
                        socket.send_fds(other[ready], [data], files)
                except OSError:
                    data = b""
                if not data:
                    del other[other.pop(ready)]


def main():
    door = new_socket()
    door.bind(name_of(sys.argv[2]))
    door.listen()
    print("listening", flush=True)
    {"kernel": await_kernel, "relay": relay}[sys.argv[1]](door)


main()
