"""Asks Linux which user is at the other end of a loopback connection."""

import os
import socket
import struct
import sys
from functools import cache

Endpoint = tuple[str, int]

# From sock_diag(7). Unlike a scan of /proc/net/tcp, it takes no longer on a busy machine.
_NETLINK_SOCK_DIAG = 4
_BY_FAMILY = 20
_REQUEST = struct.Struct("=IHH8x BBxxI 2s2s16s16s4xq")  # header; family, protocol, states; socket
_REPLY = struct.Struct("=4xH10x xBxx 48x 12xII")  # kind of message; state; user, inode
_IS_REQUEST, _ALL_STATES, _NO_COOKIE, _LISTENING = 1, 0xFFFFFFFF, -1, 10


@cache
def are_known() -> bool:
    """Try the question on a connection of our own: some sandboxes' kernels do not answer it."""
    # Under WSL, a browser on Windows connects through a relay that root owns.
    if sys.platform != "linux" or "WSL_DISTRO_NAME" in os.environ:
        return False
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
    ):
        return is_ours(client.getsockname(), listener.getsockname())


def is_ours(client: Endpoint, server: Endpoint) -> bool:
    """Tell whether the user who runs this process holds the client's end of a connection."""
    try:
        kind, state, user, inode = _REPLY.unpack_from(_ask_kernel(client, server))
    except (OSError, struct.error):
        return False
    # A closed socket has no inode and is reported as root's. For one that is gone, the kernel
    # describes whatever listens on its port.
    return bool(kind == _BY_FAMILY and state != _LISTENING and inode and user == os.geteuid())


def _ask_kernel(client: Endpoint, server: Endpoint) -> bytes:
    family = socket.AF_INET6 if ":" in client[0] else socket.AF_INET
    request = _REQUEST.pack(
        *(_REQUEST.size, _BY_FAMILY, _IS_REQUEST),
        *(family, socket.IPPROTO_TCP, _ALL_STATES),
        *(end[1].to_bytes(2, "big") for end in (client, server)),
        *(socket.inet_pton(family, end[0]) for end in (client, server)),
        _NO_COOKIE,
    )
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(request)
        return kernel.recv(8192)
