"""with-node stays out of the command's way, and says what is wrong with a node file."""

import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import Node, built, eventually, on, with_node, workload


@on("a100")
def the_command_keeps_its_pid_input_and_status() -> None:
    command = [built("sim/with-node"), "a100", "sh", "-c", "echo $$; cat; exit 7"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as job:
        assert job.communicate(b"input")[0] == b"%d\ninput" % job.pid
        assert job.returncode == 7
    assert with_node("a100", "sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM
    assert with_node("a100", "/nonexistent").returncode == 127


@on("a100")
def a_node_outlives_the_command_only_while_its_children_do() -> None:
    script = f"echo $GPUWHY_SIM_SEGMENT; (sleep 1.5; {shlex.join(workload('probe'))}) &"
    segment, devices = with_node("a100x4", "sh", "-c", script).stdout.splitlines()[:2]
    assert devices == "4 CUDA devices"
    segments = Path("/proc/sysvipc/shm")
    eventually(
        lambda: all(
            row.split()[1] != segment for row in segments.read_text().splitlines()
        )
    )


@on("a100")
def launchers_with_one_state_file_share_a_node() -> None:
    with tempfile.TemporaryDirectory() as folder:
        state = os.path.join(folder, "state")
        assert with_node("h100x8", "true", GPUWHY_SIM_STATE=state).returncode == 0
        assert (
            "H100"
            in with_node("a100", *workload("probe"), GPUWHY_SIM_STATE=state).stdout
        )
        assert os.listdir(folder) == ["state"]
        Path(state).write_text("something else")
        assert with_node("a100", "true", GPUWHY_SIM_STATE=state).returncode == 125


@on("a100")
def a_bad_node_file_is_refused_with_the_reason() -> None:
    cases: list[tuple[Node, str]] = [
        ("a1000", "neither a file nor a node"),
        (__file__, "not valid JSON"),
        ({}, '"gpus" must be given'),
        ({"gpus": [{}, {"memory": 1}]}, 'gpus[1]: unknown key "memory"'),
        ({"gpus": [{"sms": "many"}]}, '"sms" must be a whole number'),
        ({"gpus": [{"uuid": "GPU-1"}]}, '"uuid" must be like'),
        ({"gpus": [{"pci": "5e:00.0"}]}, '"pci" must be like'),
        ({"gpus": [], "missing": ["nvmlNothing"]}, "nvmlNothing"),
        ({"gpus": [], "pids": "some"}, "must be one of"),
    ]
    for node, reason in cases:
        result = with_node(node, "true")
        assert result.returncode == 125 and reason in result.stderr, result.stderr
