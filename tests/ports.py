"""Ports for the servers that tests start, which nothing else takes before the server does."""

import socket

# Above the ports of Ray's workers, and below those that the kernel gives to whoever asks for any.
PORTS = range(20000, 32768)
_claims = []


def reserve_port():
    """A UDP socket of the same number keeps other test processes off it until this one ends."""
    for port in PORTS:
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("", port))  # Ray's servers listen on other addresses too
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise OSError(f"no free port in {PORTS}")
