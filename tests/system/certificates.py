"""Certificates, made with the commands that docs/remote.md gives."""

import re
import shutil
import subprocess

from tests.system.harness import SOURCE

CONFIG = """[remote]
listen = "127.0.0.1:0"
certificate = "pki/board/cert.pem"
key = "pki/board/key.pem"
client_ca = "pki/ca.pem"
view = ["dashboard"]
control = ["Laptop"]
"""


def make_certificates(folder):
    """Each of board, laptop, dashboard and nameless gets a folder. The board is also localhost."""
    folder.mkdir()
    script = re.findall(r"```sh\n(.*?)```", (SOURCE / "docs/remote.md").read_text(), re.S)
    (script,) = (block for block in script if "openssl req" in block)
    script += "\nissue dashboard; issue nameless; issue localhost"
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
    shutil.copytree(folder / "localhost", folder / "board", dirs_exist_ok=True)
    return folder
