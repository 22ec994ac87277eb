"""Stands in for functiontrace-server, which only cargo installs, and discards what it is sent.

The real one also decodes and stores the events, so functiontrace costs at least what is measured.
"""

import os
import selectors
import socket

PATH = f"/tmp/functiontrace-server.sock.{os.getpid()}"


def main() -> None:
    with socket.socket(socket.AF_UNIX) as listener, selectors.DefaultSelector() as selector:
        listener.bind(PATH)
        listener.listen()
        selector.register(listener, selectors.EVENT_READ)
        while ready := selector.select(None if len(selector.get_map()) > 1 else 1):
            for key, _ in ready:
                if key.fileobj is listener:
                    selector.register(listener.accept()[0], selectors.EVENT_READ)
                elif not os.read(key.fd, 1 << 20):
                    selector.unregister(key.fileobj)
        os.unlink(PATH)


main()
