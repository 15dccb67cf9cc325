# SPDX-License-Identifier: GPL-2.0
"""Takes the place of a server's socket on this host, for shm.sh.

spoil IP PORT: answers kio.ko until that lends pages, checks what /dev/rio then
allows, and spoils its ring.
idle IP PORT: likewise, but replies that it has filled the pages, and has not.
mute IP PORT: listens, and never answers.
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
IMMEDIATE, LOAN, REPLY = 0, 7, 8
HELLO, READ = 0x100, 0x104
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


def send_frame(device, shared, kind, payload):
    tail = struct.unpack_from("I", shared, RING)[0]
    size = 16 + len(payload)
    record = struct.pack("<IIIHHII", 1, size, MAGIC, 1, kind, size, 0) + payload
    shared[RING + RECORDS + tail : RING + RECORDS + tail + len(record)] = record
    struct.pack_into("I", shared, RING, tail + (len(record) + 63 & ~63))
    fcntl.ioctl(device, BELL)


def answer_hello(device, shared, hello):
    ids, store = hello[8:24], hello[64:80]
    reply = struct.pack("<II16sII16sQ", 56, HELLO | 1, ids, 0, 1, store, 0)
    send_frame(device, shared, IMMEDIATE, reply)


def answer_read(device, shared, loan):
    size, ids = struct.unpack_from("<I", loan, 44)[0], loan[56:72]
    reply = struct.pack("<II16sIIII", 40 + size, READ | 1, ids, 0, 1, size, 0)
    returned = loan[16:28] + struct.pack("<III", 8 << 20, size, 0)
    send_frame(device, shared, REPLY, returned + reply)


def check_loan(device, frame):
    key, size = struct.unpack_from("<II", frame, 40)
    at = key << 32
    assert os.pwrite(device, bytes(size - 1), at + 1) == size - 1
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
    if sys.argv[1] == "idle":
        answer_read(device, shared, frame)
    else:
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
    modes = {"mute": lambda _: time.sleep(100), "relay": relay}
    modes.get(sys.argv[1], await_kernel)(door)


main()
