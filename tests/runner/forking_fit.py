"""Start `eclmap fit` once for each line of standard input, and kill it after that many seconds.

Each fit is forked from a process with the libraries loaded, so SIGKILL interrupts the fit, not the imports.
Prints "killed", "finished" or the exit status for each. The arguments are those of the command.
"""

import os
import signal
import sys
import time
from pathlib import Path

from eclmap import __version__
from eclmap.models.maps import parse_model
from eclmap.observation.observe import observe
from eclmap.parallel import scheduler
from eclmap.runner import execute  # noqa: F401
from eclmap.runner.jobs import run_pilot_job
from eclmap.study.load import load_study
from eclmap_tui.cli.main import console

# The pilot and one model load every kernel, and touch no store.
study = load_study(Path(sys.argv[2]))
warmup = run_pilot_job(__version__, study, observe(study), 0, None, None, [parse_model("L2N4")])
assert [fit.status for fit in warmup.fits] == ["ok", "ok"]
# Commit as often as possible, to maximize the probability of a kill during a commit.
assert scheduler.COMMIT_INTERVAL_SECONDS, "setting a name that has moved would do nothing"
scheduler.COMMIT_INTERVAL_SECONDS = (0.0, 0.0)

for line in sys.stdin:
    if not (child_pid := os.fork()):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        console()
    deadline = time.monotonic() + float(line)
    while not (wait_result := os.waitpid(child_pid, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            os.kill(child_pid, signal.SIGKILL)
        time.sleep(0.002)
    exit_code = os.waitstatus_to_exitcode(wait_result[1])
    print({0: "finished", -signal.SIGKILL: "killed"}.get(exit_code, f"exit status {exit_code}"), flush=True)
