"""Signals and the terminal reach a watched job as they would an unwatched one.

Usage: signals.py GPUWHY CASE
"""

import contextlib
import os
import pathlib
import pty
import select
import shlex
import signal
import subprocess
import sys
import time

GPUWHY = sys.argv[1]

# Reports each signal as it comes, and ends when its input does.
COUNTER = """
import os, select, signal, sys
if len(sys.argv) > 1:
    os.setpgid(0, 0)
wake, woken = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(woken)
for number in signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGHUP:
    signal.signal(number, lambda *_: None)
print("ready", os.getpid(), flush=True)
while wake in select.select([wake, 0], [], [])[0]:
    for number in os.read(wake, 99):
        print("got", signal.Signals(number).name, flush=True)
"""


def children(pid):
    listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False)
    return [int(word) for word in listed.stdout.split()]


def state(pid):
    return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]


def until(condition):
    deadline = time.monotonic() + 15
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def start(*arguments):
    process = subprocess.Popen(
        [GPUWHY, "run", "--", sys.executable, "-c", COUNTER, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        text=True,
    )
    return process, int(process.stdout.readline().split()[1])


def delivered_once(send, *arguments):
    process, _ = start(*arguments)
    time.sleep(0.6)
    for number in signal.SIGTERM, signal.SIGUSR1, signal.SIGTERM:
        send(process.pid, number)
        assert process.stdout.readline() == f"got {number.name}\n"
        time.sleep(0.4)
    rest, report = process.communicate("")
    assert (rest, process.returncode) == ("", 0), rest
    assert "not watched" not in report, report


def to_every_process(pid, number):
    for each in [pid, *children(pid)]:
        os.kill(each, number)
        time.sleep(0.002)


def case_pid():
    delivered_once(os.kill)


def case_group():
    delivered_once(os.killpg)


def case_every_process():
    delivered_once(to_every_process)


def case_own_group():
    for send in os.kill, os.killpg, to_every_process:
        delivered_once(send, "own-group")


def case_death():
    for name in "TERM", "SEGV", "KILL":
        command = [GPUWHY, "run", "--", "sh", "-c", f"ulimit -c 0; kill -{name} $$"]
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
        assert ended.returncode == -signal.Signals["SIG" + name], ended
        assert ended.stderr.startswith("gpuwhy:"), ended


def case_stopped_alone():
    process, job = start()
    os.kill(job, signal.SIGSTOP)
    until(lambda: state(job) == "T")
    time.sleep(0.3)
    os.kill(job, signal.SIGCONT)
    process.communicate("", timeout=15)
    assert process.returncode == 0


def case_gpuwhy_killed():
    process, job = start()
    helpers = [pid for pid in children(process.pid) if pid != job]
    process.kill()
    process.wait()
    os.kill(job, signal.SIGUSR1)
    assert process.stdout.readline() == "got SIGUSR1\n"

    def gone(pid):
        try:
            return state(pid) == "Z"
        except OSError:
            return True

    until(lambda: all(gone(pid) for pid in helpers))
    process.stdin.close()


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self):
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            environment = dict(os.environ, PS1="prompt> ", TERM="xterm", HISTFILE="")
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], environment)
        self.unread = ""
        self.expect("prompt> ")

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def expect(self, text):
        """Returns what came before the text."""
        while text not in self.unread:
            assert select.select([self.terminal], [], [], 15)[0], (text, self.unread)
            self.unread += os.read(self.terminal, 4096).decode(errors="replace")
        before, self.unread = self.unread.split(text, 1)
        return before

    def close(self):
        os.close(self.terminal)
        os.waitpid(self.pid, 0)


def case_ctrl_c():
    pathlib.Path("counter.py").write_text(COUNTER)
    with contextlib.closing(Shell()) as shell:
        shell.type(shlex.join([GPUWHY, "run", "--", sys.executable, "counter.py"]) + "\n")
        shell.expect("ready ")
        shell.type("\x03")
        shell.expect("got SIGINT")
        time.sleep(0.5)
        shell.type("\x04")
        assert "got" not in shell.expect("gpuwhy:")


def ctrl_z(*launcher):
    with contextlib.closing(Shell()) as shell:
        job = [*launcher, "sh", "-c", 'while read -r word; do echo "<$word>$$."; done; exit 4']
        shell.type(shlex.join([GPUWHY, "run", "--", *job]) + "\n")
        shell.type("one\n")
        shell.expect("<one>")
        reader = int(shell.expect("."))
        shell.type("\x1a")
        shell.expect("Stopped")
        # Until it has run once more, a reader can still take a typed byte.
        until(lambda: state(reader) == "T")
        shell.expect("prompt> ")
        shell.type("fg\ntwo\n")
        shell.expect("<two>")
        shell.type("\x04")
        shell.expect("gpuwhy:")
        shell.type('echo "status $?."\n')
        shell.expect("status 4.")


def case_ctrl_z():
    ctrl_z()


def case_ctrl_z_own_group():
    ctrl_z(sys.executable, "-c", "import os, sys; os.setpgid(0, 0); os.execvp('sh', sys.argv[1:])")


def case_timeout():
    ctrl_z("timeout", "60")


def case_suspends_itself():
    with contextlib.closing(Shell()) as shell:
        job = ["sh", "-c", "kill -TSTP $$; echo back$$"]
        shell.type(shlex.join([GPUWHY, "run", "--", *job]) + "\n")
        shell.expect("Stopped")
        shell.type("fg\n")
        shell.expect("gpuwhy:")
        shell.type(shlex.join([GPUWHY, "run", "--", "env", "PS1=inner> ", "bash", "--norc", "-i"]))
        shell.type("\necho $((6 * 7))\n")
        shell.expect("42\r\n")
        shell.type("suspend\n")
        shell.expect("Stopped")
        shell.type("fg\n")
        shell.expect("inner> ")
        shell.type('echo "<$PS1>"\n')
        shell.expect("<inner> >")
        shell.type("exit\n")
        shell.expect("gpuwhy:")


def case_colour():
    with contextlib.closing(Shell()) as shell:
        for prefix, coloured in ("", True), ("NO_COLOR=1 ", False), ("TERM=dumb ", False):
            shell.type(f"{prefix}{shlex.quote(GPUWHY)} run -- true\n")
            assert ("\x1b[" in shell.expect("prompt> ")) == coloured, prefix


globals()["case_" + sys.argv[2]]()
