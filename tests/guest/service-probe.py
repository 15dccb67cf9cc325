# SPDX-License-Identifier: GPL-2.0
"""service-probe.py CONFIG MOUNTPOINT ADDRESS: starts services as systemd would."""

import os
import re
import socket
import subprocess
import sys


def start(name, *arguments):
    """Returns the process and its journal, once it has said that it is ready."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(name.replace("@", "\0"))
        notices.settimeout(60)
        journal, stream = socket.socketpair()
        stat = os.fstat(stream.fileno())
        settings = {
            "NOTIFY_SOCKET": name,
            "JOURNAL_STREAM": f"{stat.st_dev}:{stat.st_ino}",
        }
        process = subprocess.Popen(
            ["riofs", *arguments], stderr=stream, env=os.environ | settings
        )
        stream.close()
        assert notices.recv(100) == b"READY=1"
    return process, journal


def stop(process, journal):
    process.terminate()
    assert process.wait() == 0
    return journal.makefile().read()


def main(config, mountpoint, address):
    chunks = os.path.join(os.path.dirname(config), "csd0")
    server = start("@server", "csd", config, "--dir", chunks, "--listen", address)
    manager = start(os.path.abspath("notices"), "manager", config)
    mount = start("@mount", "mount", config, mountpoint, "-f", "-o", "fastpath=off")
    assert os.path.ismount(mountpoint)
    log = stop(*mount) + stop(*manager) + stop(*server)
    print(log)
    assert "<4>warning: the fast path is off" in log
    assert f"<6>{mountpoint}: unmounted\n" in log
    assert all(re.match(r"<[3-7]>(?!\d{4}-)", line) for line in log.splitlines())

    other = subprocess.run(
        ["riofs", "wrong"],
        capture_output=True,
        check=False,
        env=os.environ | {"JOURNAL_STREAM": "1:1"},
    )
    assert other.stderr.startswith(b"riofs: error: ")


main(*sys.argv[1:])
