"""The test processes start servers side by side, and must never meet on a port."""

import socket
import subprocess
import sys

from tests.nodes import ROOT
from tests.ports import reserve_port


def test_a_reserved_port_goes_to_no_other_test_and_to_nobody_who_asks_for_any():
    ours = {reserve_port() for _ in range(20)}
    program = "from tests.ports import reserve_port; print(*(reserve_port() for _ in range(20)))"
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT)
    theirs = set(map(int, printed.split()))
    assert len(ours | theirs) == 40
    for _ in range(5000):
        with socket.socket() as other:
            other.bind(("127.0.0.1", 0))
            assert other.getsockname()[1] not in ours
