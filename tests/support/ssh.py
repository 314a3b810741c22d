"""A real sshd on loopback, for running modules on a host other than the controller."""

import getpass
import os
import shutil
import sys
from pathlib import Path

import yaml

from tests.support.availability import skip_if_unavailable
from tools.sandbox import Supervisor, debian, free_port
from tools.sandbox.processes import run

PACKAGES = {"sshd": "openssh-server", "ssh": "openssh-client"}


class SshHost:
    """`with SshHost() as host:`. `host.inventory` is a file with one host, "remote", that has `host.variables`.

    A session there has an empty home and no KUBECONFIG, so pass the connection options.
    """

    name = "remote"

    def __enter__(self):
        with skip_if_unavailable():
            debian.require("the SSH tests", PACKAGES)
        self._supervisor = Supervisor()
        try:
            self._start(self._supervisor.directory)
        except BaseException:
            self._supervisor.close()
            raise
        return self

    def __exit__(self, *exception):
        self._supervisor.close()

    def log(self):
        return self._supervisor.log("sshd")

    def _start(self, folder):
        self.port = free_port()
        for key in ("host", "user"):
            run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key])
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {(folder / 'host.pub').read_text()}")
        (folder / "home").mkdir()
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": folder / "host",
            "AuthorizedKeysFile": folder / "user.pub",
            "AuthenticationMethods": "publickey",
            "PidFile": "none",
            "StrictModes": "no",  # the keys are under the world-writable temporary folder
            "UsePAM": "yes" if os.geteuid() == 0 else "no",  # without PAM, sshd refuses a root with no password
            "PermitUserRC": "no",
            "SetEnv": f"HOME={folder / 'home'}",
            "Subsystem": "sftp internal-sftp",
        }
        (folder / "sshd_config").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # sshd insists on it; its service would create it
        sshd = shutil.which("sshd", path=debian.SYSTEM_PATH)
        self._supervisor.start("sshd", [sshd, "-D", "-e", "-f", folder / "sshd_config"], {})
        self._supervisor.wait_until("sshd", lambda: "Server listening" in self.log())
        self.variables = {
            "ansible_connection": "ssh",
            "ansible_host": "127.0.0.1",
            "ansible_port": self.port,
            "ansible_user": getpass.getuser(),
            "ansible_ssh_private_key_file": str(folder / "user"),
            # No ControlPersist: its master process would outlive the test.
            "ansible_ssh_args": f"-F none -o IdentitiesOnly=yes -o UserKnownHostsFile={folder / 'known_hosts'}",
            "ansible_pipelining": True,
            "ansible_remote_tmp": str(folder / "home" / "tmp"),
            "ansible_python_interpreter": sys.executable,
        }
        self.inventory = folder / "inventory.yml"
        self.inventory.write_text(yaml.safe_dump({"all": {"hosts": {self.name: self.variables}}}))
