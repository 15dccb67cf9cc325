# SPDX-License-Identifier: GPL-2.0
"""locks-probe.py DIR DIR: locks between two mounts of one directory."""

import errno
import fcntl
import os
import signal
import struct
import sys
import time

FLOCK = "hhqqi4x"
ROUNDS = 10
WAITERS = 3


def both(name, flags=os.O_RDWR):
    os.close(os.open(f"{HERE}/{name}", os.O_CREAT))
    return os.open(f"{HERE}/{name}", flags), os.open(f"{THERE}/{name}", flags)


def ranged(command):
    def call(fd, kind, start=0, length=0):
        packed = struct.pack(FLOCK, kind, 0, start, length, 0)
        return struct.unpack(FLOCK, fcntl.fcntl(fd, command, packed))
    return call


def flock(fd, kind, wait=False):
    how = {fcntl.F_RDLCK: fcntl.LOCK_SH, fcntl.F_WRLCK: fcntl.LOCK_EX,
           fcntl.F_UNLCK: fcntl.LOCK_UN}[kind]
    fcntl.flock(fd, how if wait else how | fcntl.LOCK_NB)


posix, ofd = ranged(fcntl.F_SETLK), ranged(fcntl.F_OFD_SETLK)
posix_wait, get = ranged(fcntl.F_SETLKW), ranged(fcntl.F_GETLK)


def fails(code, call, *args):
    try:
        call(*args)
    except OSError as error:
        assert error.errno == code, error
        return
    raise AssertionError(f"{call} {args} succeeded")


def in_child(work):
    pid = os.fork()
    if not pid:
        try:
            work()
            os._exit(0)
        except BaseException as error:  # noqa: BLE001 (a child never returns)
            print("child:", repr(error), file=sys.stderr)
            os._exit(1)
    return pid


def status_of(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def await_sleep(pid, syscall):
    """Until it sleeps in that call of x86-64, for longer than an answer takes."""
    seen = 0
    while seen < 10:
        with open(f"/proc/{pid}/syscall") as file:
            seen = seen + 1 if file.read().split()[0] == str(syscall) else 0
        time.sleep(0.03)


def check_conflicts():
    for lock in flock, posix, ofd:
        here, there = both("conflicts")
        lock(here, fcntl.F_RDLCK)
        lock(there, fcntl.F_RDLCK)
        lock(there, fcntl.F_UNLCK)
        lock(here, fcntl.F_WRLCK)
        fails(errno.EAGAIN, lock, there, fcntl.F_RDLCK)
        os.close(here)
        lock(there, fcntl.F_WRLCK)
        os.close(there)


def check_ranges():
    here, there = both("ranges")
    posix(here, fcntl.F_WRLCK, 10, 20)
    posix(here, fcntl.F_UNLCK, 15, 5)
    ofd(there, fcntl.F_WRLCK, 15, 5)
    flock(there, fcntl.F_WRLCK)
    fails(errno.EAGAIN, ofd, there, fcntl.F_RDLCK, 29, 1)
    assert get(there, fcntl.F_RDLCK, 20) == (fcntl.F_WRLCK, 0, 20, 10, 0)
    # Closing any descriptor of the file ends the process's locks.
    os.close(os.open(f"{HERE}/ranges", os.O_RDONLY))
    ofd(there, fcntl.F_WRLCK)


def check_copies():
    for lock in flock, ofd:
        here, there = both("copies")
        lock(here, fcntl.F_WRLCK)
        os.close(os.dup(here))
        fails(errno.EAGAIN, lock, there, fcntl.F_WRLCK)
        os.close(here)
        os.close(there)


def count_under_lock(directory):
    fd = os.open(f"{directory}/count", os.O_RDWR)
    for _ in range(ROUNDS):
        posix_wait(fd, fcntl.F_WRLCK)
        count = int(os.pread(fd, 16, 0) or 0)
        assert os.fstat(fd).st_size == (count and 16 + count)
        os.pwrite(fd, b"%16d" % (count + 1), 0)
        os.pwrite(fd, b"x", 16 + count)
        posix(fd, fcntl.F_UNLCK)


def check_data_follows_the_lock():
    here, there = both("count")
    for fd, other, text in (here, there, b"first"), (there, here, b"other"):
        os.pread(other, 5, 0)
        flock(fd, fcntl.F_WRLCK)
        os.pwrite(fd, text, 0)
        flock(fd, fcntl.F_UNLCK)
        flock(other, fcntl.F_RDLCK)
        assert os.pread(other, 5, 0) == text
        flock(other, fcntl.F_UNLCK)
    os.ftruncate(here, 0)
    children = [in_child(lambda at=directory: count_under_lock(at))
                for directory in (HERE, THERE, HERE, THERE)]
    assert [status_of(child) for child in children] == [0] * 4
    with open(f"{THERE}/count", "rb") as file:
        assert int(file.read(16)) == 4 * ROUNDS


def wait_for_flock():
    flock(os.open(f"{THERE}/waits", os.O_RDONLY), fcntl.F_WRLCK, True)


def check_waits_end():
    here, _ = both("waits")
    flock(here, fcntl.F_WRLCK)
    signal.signal(signal.SIGUSR1, lambda *_: os._exit(7))
    children = [in_child(wait_for_flock) for _ in range(WAITERS)]
    for child in children:
        await_sleep(child, 73)
    os.kill(children[0], signal.SIGKILL)
    os.kill(children[1], signal.SIGUSR1)
    assert [status_of(child) for child in children[:2]] == [-signal.SIGKILL, 7]
    flock(here, fcntl.F_UNLCK)
    assert status_of(children[2]) == 0


def check_deadlock():
    here, _ = both("deadlock")
    posix(here, fcntl.F_WRLCK, 0, 1)
    child = in_child(lambda: (posix(here, fcntl.F_WRLCK, 1, 1),
                              posix_wait(here, fcntl.F_WRLCK, 0, 1)))
    await_sleep(child, 72)
    fails(errno.EDEADLK, posix_wait, here, fcntl.F_WRLCK, 1, 1)
    os.close(here)
    assert status_of(child) == 0


HERE, THERE = sys.argv[1:]
for name, check in list(globals().items()):
    if name.startswith("check_"):
        print(name, flush=True)
        check()
