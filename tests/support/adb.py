#!/usr/bin/env python3
"""Stands in for adb, with its output and exit codes. Each phone is a folder, run under qemu.

$PHONES/devices has a line for each: serial, state, ABI, model and qemu's core, separated by tabs.
Every command line is added to $PHONES/commands.
"""

import contextlib
import os
import shlex
import shutil
import signal
import socket
import sys
import threading
import time
from pathlib import Path

ROOT = Path(os.environ["PHONES"])
EMULATORS = {b"\xb7\x00": "qemu-aarch64", b"\x28\x00": "qemu-arm"}


def fail(message):
    sys.exit(f"adb: {message}")


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def shell(home, phone, words):
    _, _, abi, model, core = phone
    answers = f"*.abi) echo {abi};; *.model) echo {shlex.quote(model)};;"
    if not (home / "bin/getprop").exists():
        script(home / "bin/getprop", f"case $1 in {answers} esac")
    os.environ.update(PATH=f"{home}/bin:{os.environ['PATH']}", QEMU_CPU=core)
    # As adb does, this joins the words and leaves any quoting to the caller.
    os.execvp("sh", ["sh", "-c", " ".join(words).replace("/data/local/tmp", str(home))])


def push(home, local, remote):
    target = Path(remote.replace("/data/local/tmp", str(home)))
    shutil.copy(local, f"{target}.elf")
    script(target, f'exec {EMULATORS[Path(local).read_bytes()[18:20]]} "$0.elf" "$@"')
    print(f"{local}: 1 file pushed, 0 skipped.")


def pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def relay(listener, port):
    while True:
        near, _ = listener.accept()
        with contextlib.suppress(OSError):
            far = socket.create_connection(("127.0.0.1", port))
            for ends in ((near, far), (far, near)):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=pump, args=ends, daemon=True).start()


def forward(local, remote):
    if local == "--remove":
        record = ROOT / f"forward-{remote}"
        if not record.exists():
            fail(f"error: listener '{remote}' not found")
        os.kill(int(record.read_text()), signal.SIGKILL)
        record.unlink()
        return
    listener = socket.create_server(("127.0.0.1", int(local.removeprefix("tcp:"))))
    port = listener.getsockname()[1]
    if server := os.fork():
        (ROOT / f"forward-tcp:{port}").write_text(str(server))
        print(port)
        return
    # Like adb's server, this outlasts the command, though not the test.
    os.setsid()
    os.chdir("/")
    os.closerange(0, 3)
    arguments = (listener, int(remote.removeprefix("tcp:")))
    threading.Thread(target=relay, args=arguments, daemon=True).start()
    while ROOT.exists():
        time.sleep(0.2)
    os._exit(0)


def main(words):
    with (ROOT / "commands").open("a") as commands:
        print(*words, file=commands)
    phones = [line.split("\t") for line in (ROOT / "devices").read_text().splitlines()]
    if words == ["devices"]:
        print("* daemon started successfully", file=sys.stderr)
        print("List of devices attached", *("\t".join(p[:2]) for p in phones), "", sep="\n")
        return
    _, serial, command, *rest = words
    phone = next((p for p in phones if serial in (p[0], p[0].removesuffix(":5555"))), None)
    if phone is None:
        fail(f"device '{serial}' not found")
    if phone[1] != "device":
        fail(f"device {phone[1]}")
    home = ROOT / f"phone-{serial.encode().hex()}"
    if command == "shell":
        shell(home, phone, rest)
    elif command == "get-state":
        print(phone[1])
    elif command == "push":
        push(home, *rest)
    elif command == "forward":
        forward(*rest)
    else:
        fail(f"unknown command {command}")


main(sys.argv[1:])
