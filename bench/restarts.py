"""How soon a program is counted again after a kill -9: `bench/run --restarts [KILLS]`."""

import random
import statistics
import sys
import time

from bench import rig

EVENTS = ("-e", "task-clock,page-faults,minor-faults")


def main(kills: int) -> None:
    random.seed(1)
    delays = []
    with rig.machine() as machine:
        daemon = machine.start_daemon(*EVENTS)
        program = machine.start("scenarios", "relentless")
        program.expect("working")
        for kill in range(kills):
            time.sleep(random.random())
            daemon.kill()
            daemon.wait()
            start = time.monotonic()
            daemon = machine.start_daemon(*EVENTS, mode=("exact", "sampled")[kill % 2])
            while not machine.listed().get(program.pid, {}).get("calls"):
                assert program.poll() is None, "the program has died"
            delays.append(time.monotonic() - start)
        program.finish()
    print(
        f"The program ran on through {kills} kills, and was counted again after a median of"
        f" {statistics.median(delays):.2f} s, and at most {max(delays):.2f} s"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
