"""Passing descriptors between processes."""

import errno
import socket
import time
from collections.abc import Sequence

_PATIENCE_SECONDS = 60.0
_PAUSE_SECONDS = 0.02


def send_with_descriptors(channel: socket.socket, data: bytes, fds: Sequence[int]) -> None:
    """Send all of `data`, with `fds` on its first byte.

    Linux refuses while more descriptors are in transit than the sender may have open. It counts those of all the user's
    processes, so the refusal passes as their receivers catch up.
    """
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            sent = socket.send_fds(channel, [data], fds)
            break
        except OSError as error:
            if error.errno != errno.ETOOMANYREFS:
                raise
            if time.monotonic() > deadline:
                raise OSError("this user's processes are passing too many open files; raise `ulimit -n`") from error
            time.sleep(_PAUSE_SECONDS)
    if sent < len(data):
        channel.sendall(data[sent:])
