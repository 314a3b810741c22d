"""Ports for programs that are about to start."""

import socket

import pytest

from tools.sandbox import free_port
from tools.sandbox.errors import SandboxError


def test_a_port_is_given_out_once_and_can_be_listened_on():
    port = free_port()
    with pytest.raises(SandboxError, match="no free port"):
        free_port([port])
    with socket.create_server(("127.0.0.1", port)) as server:
        assert server.getsockname()[1] == port
