"""A real Kubernetes cluster of one node, in a container without a network."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.service.booted import own_cgroups
from tests.system.harness import LONG_PATIENCE, PATIENCE, SOURCE, needs_root, wait_until

CACHE = SOURCE / ".cache/kubernetes"


class Node:
    def __init__(self, shared, init):
        self.shared, self.init = shared, init

    def run(self, script, status=0):
        """In the node's /shared. Returns the standard output."""
        done = subprocess.run(
            ["nsenter", "--all", f"--target={self.init}", "bash", "-ec", f"cd /shared; {script}"],
            env={"PATH": "/usr/sbin:/usr/bin:/programs/bin", "HOME": "/root"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=LONG_PATIENCE,
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done.stdout

    def get(self, what):
        return json.loads(self.run(f"kubectl get -o json {what}"))

    def build(self, name, file, context="/shared/empty"):
        """Gives containerd an image. The node's /base stands in for any that it starts from."""
        image = f"registry.example/{name}"
        self.run(f"""mkdir -p empty
            buildah build --isolation=chroot --ulimit=nofile=1024:1024 --ulimit=nproc=4096:4096 \
                --from=localhost/base -t {image} -f {file} {context}
            buildah push {image} oci-archive:/run/image.tar:{image}
            ctr -n k8s.io images import /run/image.tar; rm /run/image.tar""")


@contextmanager
def start_node(folder):
    needs_root()
    if not Path("/sys/fs/cgroup/cpu/tasks").exists():
        pytest.skip("only cgroups of version 1 let a test give a kubelet every controller")
    shared = folder / "shared"
    shared.mkdir()
    spaces = ("--pid", "--mount", "--net", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child")
    with own_cgroups(lambda _: True) as cgroups, (shared / "node.log").open("w") as log:
        join = "".join(f"echo $$ >{cgroup}/cgroup.procs; " for cgroup in cgroups)
        script = Path(__file__).with_name("node.sh")
        outer = subprocess.Popen(
            ["sh", "-ec", join + 'exec "$@"', "-", "unshare", *spaces, script, CACHE, folder],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            wait_until(lambda: (shared / "started").exists() or outer.poll() is not None)
            assert outer.poll() is None, (shared / "node.log").read_text()
            init = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text().strip()
            node = Node(shared, init)
            node.run(
                "buildah add $(buildah from scratch) /base /; buildah commit working-container base"
            )
            (shared / "pause").write_text('FROM base\nCMD ["sleep", "infinity"]')
            node.build("pause:1", "pause")
            yield node
        finally:
            outer.kill()
            outer.wait(PATIENCE)
    for name in ("lib", "upper"):
        shutil.rmtree(folder / name)
