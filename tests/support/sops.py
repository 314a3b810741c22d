"""The real sops, with age keys that last as long as this process."""

import os
import re
import subprocess
from functools import cache
from typing import NamedTuple

from tools.sandbox.programs import sops_programs


class AgeKey(NamedTuple):
    public: str
    private: str


@cache
def age_key(name="ours"):
    made = subprocess.run([sops_programs() / "age-keygen"], capture_output=True, text=True, check=True).stdout
    return AgeKey(re.search(r"age1\w+", made)[0], re.search(r"AGE-SECRET-KEY-\w+", made)[0])


def environment():
    """What a user needs in order to decrypt."""
    folders = [*os.environ["PATH"].split(os.pathsep), str(sops_programs())]
    return {"PATH": os.pathsep.join(dict.fromkeys([folders[-1], *folders])), "SOPS_AGE_KEY": age_key().private}


@cache
def encrypted(text, *options, form="yaml"):
    formats = [f"--input-type={form}", f"--output-type={form}"]
    command = [sops_programs() / "sops", "--encrypt", f"--age={age_key().public}", *formats, *options, "/dev/stdin"]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
