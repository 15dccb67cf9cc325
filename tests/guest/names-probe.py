# SPDX-License-Identifier: GPL-2.0
"""names-probe.py DIR TOPIC...: prints what system calls do in DIR, as root.

Two file systems that behave alike give the same text.
"""
import ctypes
import errno
import fcntl
import os
import signal
import stat
import struct
import sys

ACCESS = "system.posix_acl_access"
DEFAULT = "system.posix_acl_default"
CAPABILITY = "security.capability"
NET_RAW = struct.pack("<5I", 0x2000001, 1 << 13, 0, 0, 0)
NOREPLACE, EXCHANGE, WHITEOUT = 1, 2, 4
AT_FDCWD, AT_EMPTY_PATH = -100, 0x1000
OWNER, GROUP = 1000, 2000
USERS = {
    "root": (0, []),
    "owner": (OWNER, []),
    "owner in the group": (OWNER, [7, GROUP]),
    "member": (1001, [GROUP]),
    "stranger": (1002, []),
}

libc = ctypes.CDLL(None, use_errno=True)
libc.opendir.restype = libc.readdir.restype = ctypes.c_void_p
libc.telldir.restype = ctypes.c_long


def c_call(name, *args):
    result = getattr(libc, name)(*args)
    if result < 0:
        raise OSError(ctypes.get_errno(), name)
    return result


def attempt(call, *args, user="root"):
    uid, groups = USERS[user]
    os.setgroups(groups)
    os.setegid(uid)
    os.seteuid(uid)
    try:
        return call(*args)
    except OSError as error:
        return errno.errorcode[error.errno]
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups([])


def show(call, *args, user="root"):
    print(user, call.__name__, ascii(args)[:100], "->",
          ascii(attempt(call, *args, user=user)))


def names(path):
    return sorted(os.listxattr(path))


def state(path):
    st = os.stat(path)
    return (stat.filemode(st.st_mode), st.st_nlink, st.st_uid, st.st_gid,
            st.st_rdev, [(n, os.getxattr(path, n).hex()) for n in names(path)])


def make(path, mode=0o666):
    os.close(os.open(path, os.O_CREAT | os.O_WRONLY, mode))


def read(path):
    with open(path, "rb") as file:
        return file.read()


def acl(owner, group, other, stranger=None, mask=None):
    entries = [(1, owner, -1), (2, stranger, 1002), (4, group, -1),
               (16, mask, -1), (32, other, -1)]
    return struct.pack("<I", 2) + b"".join(
        struct.pack("<HHi", *entry) for entry in entries
        if entry[1] is not None)


def sized(call, size, *name):
    return c_call(call, b"f", *name, ctypes.create_string_buffer(size), size)


def probe_xattrs():
    make("f")
    os.symlink("f", "link")
    for name in "user.a", "trusted.a", "security.a":
        show(os.setxattr, "f", name, b"1", os.XATTR_REPLACE)
        show(os.setxattr, "f", name, b"", os.XATTR_CREATE)
        show(os.getxattr, "f", name)
        show(os.setxattr, "f", name, b"2", os.XATTR_CREATE)
        show(os.setxattr, "f", name, b"a\0\xff", os.XATTR_REPLACE)
        show(os.getxattr, "f", name, user="stranger")
        show(os.setxattr, "f", name, b"3", user="stranger")
        show(c_call, "lsetxattr", b"link", name.encode(), b"1", 1, 0)
    for name in (b"user.", b"user", b"system.a", b"user.\xff\n",
                 b"user." + b"n" * 250, b"user." + b"n" * 251):
        show(os.setxattr, "f", name, b"1")
        show(os.getxattr, "f", name)
        show(os.removexattr, "f", name)
    for size in 0, 2, 3, 27, 28:
        show(sized, "getxattr", size, b"user.a")
        show(sized, "listxattr", size)
    show(names, "f", user="stranger")
    before = os.stat("f")
    show(os.removexattr, "f", "user.a")
    show(os.removexattr, "f", "user.a")
    print(os.stat("f").st_mtime_ns == before.st_mtime_ns)
    show(state, "f")


def probe_acls():
    os.umask(0o027)
    make("f")
    os.mkdir("d")
    for value in acl(6, 0, 0, 4, 6), acl(6, 0, 4, 4, 1), acl(7, 5, 1), \
            acl(6, 0, 0, 4), acl(6, 4, 0, None, 6), acl(6, 0, 0, 6, 6):
        show(os.setxattr, "f", ACCESS, value)
        show(state, "f")
        show(read, "f", user="stranger")
    show(os.chmod, "f", 0o600)
    show(read, "f", user="stranger")
    show(state, "f")
    show(os.setxattr, "f", DEFAULT, acl(7, 5, 5))
    for name in ACCESS, ACCESS, DEFAULT:
        show(os.removexattr, "f", name)
    show(state, "f")
    for i, default in enumerate((acl(7, 5, 5, 7, 7), acl(7, 7, 4), b"")):
        show(os.setxattr, "d", DEFAULT, default)
        for create, mode in (make, 0o664), (os.mkdir, 0o1775), \
                (os.mkfifo, 0o666):
            create(f"d/{i}{mode}", mode)
            show(state, f"d/{i}{mode}")
        fd = os.open("d", os.O_TMPFILE | os.O_RDWR, 0o666)
        print(state(fd))
        os.close(fd)
        os.symlink("f", f"d/link{i}")
        print(oct(os.lstat(f"d/link{i}").st_mode))


def rename(old, new, flags):
    return c_call("renameat2", AT_FDCWD, old, AT_FDCWD, new, flags)


def probe_renames():
    os.makedirs("a/b/c")
    os.mkdir("d")
    make("d/f")
    make("g", 0o600)
    for move in ((b"g", b"d/f", NOREPLACE), (b"g", b"none", EXCHANGE),
                 (b"a", b"a/b/c", EXCHANGE), (b"a/b/c", b"a", EXCHANGE),
                 (b"g", b"d/f", EXCHANGE | WHITEOUT), (b"g", b"d/f", EXCHANGE),
                 (b"a/b", b"d/f", EXCHANGE), (b"a", b"d/f/c", EXCHANGE),
                 (b"g", b"d/h", WHITEOUT | NOREPLACE), (b"d/h", b"g", WHITEOUT),
                 (b"d/f", b"a", WHITEOUT)):
        show(rename, *move)
    for top, dirs, files in sorted(os.walk(".")):
        print(top, state(top), [(f, state(f"{top}/{f}")) for f in sorted(files)])


def give_name(fd, name):
    return c_call("linkat", fd, b"", AT_FDCWD, name, AT_EMPTY_PATH)


def probe_tmpfiles():
    for flags, name in (os.O_EXCL, b"never"), (0, b"named"):
        fd = os.open(".", os.O_TMPFILE | os.O_RDWR | flags, 0o640)
        os.write(fd, b"before ")
        os.setxattr(fd, "user.a", b"1")
        print(state(fd), os.listdir("."))
        show(give_name, fd, name)
        os.write(fd, b"after")
        print(state(fd), os.listdir("."), attempt(read, name))
        show(os.unlink, name)
        show(give_name, fd, name)
        print(os.pread(fd, 99, 0))
        os.close(fd)


def on_open(flags, call):
    fd = os.open("f", os.O_WRONLY | flags)
    try:
        return call(fd)
    finally:
        os.close(fd)


def write_direct(fd):
    page = ctypes.c_void_p()
    c_call("posix_memalign", ctypes.byref(page), 4096, 4096)
    return c_call("write", fd, page, 4096)


DATA_CHANGES = {
    "write": lambda: on_open(0, lambda fd: os.write(fd, b"x")),
    "direct": lambda: on_open(os.O_DIRECT, write_direct),
    "truncate": lambda: os.truncate("f", os.stat("f").st_size + 1),
    "O_TRUNC": lambda: on_open(os.O_TRUNC, lambda fd: 0),
    "fallocate": lambda: on_open(0, lambda fd: os.posix_fallocate(fd, 0, 9)),
    "chgrp": lambda: os.chown("f", -1, GROUP),
}
OTHER_CHANGES = {
    "chown to the same": lambda: os.chown("f", -1, -1),
    "chmod": lambda: os.chmod("f", 0o6766),
    "setfacl": lambda: os.setxattr("f", ACCESS, acl(7, 6, 6)),
}


def probe_setid():
    make("f")
    os.chown("f", OWNER, GROUP)
    for mode, user in ((0o6776, "root"), (0o6776, "member"), (0o2766, "owner"),
                       (0o6766, "owner in the group")):
        for name, change in (DATA_CHANGES | OTHER_CHANGES).items():
            os.chmod("f", mode)
            # A RELEASE that is still on its way counts as a writer.
            if (user, name) != ("member", "chown to the same"):
                print(oct(mode), user, name, attempt(change, user=user),
                      state("f"))
    os.chmod("f", 0o666)
    for name, change in DATA_CHANGES.items():
        os.setxattr("f", CAPABILITY, NET_RAW)
        print(name, attempt(change), state("f"))
    os.mknod("unopened", 0o4755)
    show(os.chown, "unopened", -1, -1, user="stranger")
    show(state, "unopened")


def probe_shared_directories():
    os.umask(0)
    os.mkdir("d")
    os.chmod("d", 0o3777)
    os.chown("d", OWNER, GROUP)
    show(state, "d")
    for user in "root", "member", "stranger":
        for create in make, os.mkdir:
            path = f"d/{user} {create.__name__}"
            show(create, path, 0o2775, user=user)
            show(state, path)
    for user in "stranger", "owner":
        show(os.rename, "d/member make", "d/moved", user=user)
        show(os.rmdir, "d/member mkdir", user=user)
    show(os.unlink, "d/stranger make", user="stranger")


def probe_times_and_names():
    make("f")
    for seconds in -2**40, -2**31, -1, 2**32, 15032385534, 15032385535, 2**40:
        os.utime("f", ns=(seconds * 10**9 + 1, seconds * 10**9 + 999999999))
        print(os.stat("f").st_atime_ns, os.stat("f").st_mtime_ns)
    every_byte = bytes(b for b in range(1, 256) if b != ord("/"))
    for name in every_byte + b"x", every_byte + b"xx", b"...", b" ":
        show(make, name)
    for kind in stat.S_IFCHR, stat.S_IFBLK, stat.S_IFSOCK, stat.S_IFIFO:
        show(os.mknod, str(kind), kind | 0o666, os.makedev(4095, 2**20 - 1))
        show(state, str(kind))
    print(sorted(os.listdir(b".")))


def next_name(stream):
    entry = libc.readdir(stream)
    return entry and ctypes.string_at(entry + 19)


def probe_listings():
    kept = {b"%0200d" % i for i in range(40)} | {b".", b".."}
    for name in kept - {b".", b".."}:
        os.mknod(name)
    stream = ctypes.c_void_p(libc.opendir(b"."))
    listed = []
    while True:
        place, name = libc.telldir(stream), next_name(stream)
        if not name:
            break
        listed.append((place, name))
        os.stat(name)
        if len(listed) in (1, 11, 21):
            os.mknod(f"new{len(listed)}")
    print(sorted(name for _, name in listed if name in kept) == sorted(kept))
    for place, name in listed[:3:-9]:
        libc.seekdir(stream, ctypes.c_long(place))
        while (found := next_name(stream)) != name and found[:3] == b"new":
            pass
        assert found == name
    libc.rewinddir(stream)
    print(len(list(iter(lambda: next_name(stream), None))))
    libc.closedir(stream)


def lock_range(command):
    return lambda fd, start: bool(fcntl.fcntl(
        fd, command, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, start, 10, 0)))


def probe_locks():
    make("f")
    os.link("f", "alias")
    for name, lock in {
        "flock": lambda fd, _: fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB),
        "posix": lock_range(fcntl.F_SETLK),
        "ofd": lock_range(fcntl.F_OFD_SETLK),
    }.items():
        holder = os.fork()
        if not holder:
            lock(os.open("f", os.O_RDWR), 0)
            signal.raise_signal(signal.SIGSTOP)
        os.waitpid(holder, os.WUNTRACED)
        fd, second = os.open("alias", os.O_RDWR), os.open("f", os.O_RDWR)
        print(name, attempt(lock, fd, 9), attempt(lock, fd, 10))
        os.kill(holder, signal.SIGKILL)
        os.waitpid(holder, 0)
        print(name, attempt(lock, fd, 9), attempt(lock, second, 9))
        os.close(fd)
        os.close(second)


for topic in sys.argv[2:]:
    os.umask(0o022)
    os.mkdir(f"{sys.argv[1]}/{topic}")
    os.chdir(f"{sys.argv[1]}/{topic}")
    print("#", topic)
    globals()["probe_" + topic]()
