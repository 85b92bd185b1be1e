"""The Python package, as installed. Runs on the simulated node a100x4."""

from __future__ import annotations

import ctypes
import html.parser
import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import time
import types
import unittest
from pathlib import Path
from unittest import mock

import gpuwhy

COMMAND = Path(sys.prefix, "bin/gpuwhy")


def hold_most_of_cuda_0():
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(30 << 30)) == 0


def children():
    return Path("/proc/thread-self/children").read_text().split()


class Tags(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found = []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


class Package(unittest.TestCase):
    def tearDown(self):
        self.assertEqual(children(), [])

    def test_gpus_follow_os_environ(self):
        with mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES="GPU-a3a3,GPU-a1a1"):
            first, second = gpuwhy.gpus()
            named = gpuwhy.look().to_dict()["gpus"][3]
        self.assertEqual((first.cuda, first.tensorflow, first.index, second.index), (0, 0, 3, 1))
        for key in ("name", "uuid", "minor", "pci_bus_id", "parent_uuid", "host", "allotted"):
            self.assertEqual(getattr(first, key), named[key])
        self.assertEqual((first.util_pct, first.memory_total_mib), (0, 40960))
        self.assertEqual((first.power_w, first.power_limit_w), (55, 400))
        self.assertEqual((first.sm_clock_mhz, first.memory_clock_mhz), (210, 1215))
        self.assertTrue(20 < first.temperature_c < 50)
        self.assertEqual((first.sm_active_pct, first.missing), (None, {"sm_active_pct": "not read"}))
        self.assertEqual(pickle.loads(pickle.dumps(first)), first)

    def test_no_driver_is_an_error_and_not_an_empty_list(self):
        broken = mock.patch.dict(os.environ, LD_LIBRARY_PATH=os.environ["BROKEN_DRIVER"])
        with broken, self.assertRaisesRegex(gpuwhy.NoDriverError, "driver"):
            gpuwhy.gpus()

    def test_a_block_with_forked_workers_gets_its_finding_and_a_recording(self):
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
            os.environ["CUDA_VISIBLE_DEVICES"] = "2"
            with gpuwhy.watch(output=Path(folder, "block.gpuwhy")) as watch:
                with multiprocessing.get_context("fork").Pool(2) as pool:
                    self.assertEqual(pool.map(abs, [-1, -2]), [1, 2])
                hold_most_of_cuda_0()
                while watch.report.to_dict()["duration_s"] < 11:
                    time.sleep(0.5)
            replayed = gpuwhy.explain(Path(folder, "block.gpuwhy"))
        finding = watch.findings[0]
        self.assertEqual((finding.id, finding.severity), ("idle-holding-memory", "warning"))
        self.assertEqual([(gpu.cuda, gpu.index) for gpu in finding.gpus], [(0, 2)])
        self.assertEqual(watch.report.my_gpus, finding.gpus)
        self.assertEqual(list(finding.evidence), watch.report.to_dict()["findings"][0]["evidence"])
        self.assertIn("idle-holding-memory", str(watch))
        self.assertEqual(replayed.findings[0].id, finding.id)

    def test_the_blocks_exception_passes_even_if_the_watch_fails(self):
        for raised in (KeyError("mine"), KeyboardInterrupt()):
            with self.assertRaises(type(raised)) as caught, gpuwhy.watch() as watch:
                os.kill(int(children()[0]), signal.SIGKILL)
                raise raised
            self.assertIs(caught.exception, raised)
            with self.assertRaisesRegex(gpuwhy.Error, "killed"):
                watch.stop()
        with self.assertRaises(KeyError), gpuwhy.watch() as watch:
            raise KeyError
        self.assertEqual(len(watch.report.gpus), 4)

    def test_a_notebook_is_shown_the_page_in_a_sandbox(self):
        ipython = mock.Mock(get_ipython=lambda: types.SimpleNamespace(kernel=None))
        with mock.patch.dict(sys.modules, IPython=ipython), gpuwhy.watch() as watch:
            pass
        ipython.display.display.assert_called_once_with(watch.report)
        ((tag, attributes),) = Tags(watch._repr_html_()).found
        self.assertEqual((tag, attributes["sandbox"]), ("iframe", "allow-scripts"))
        self.assertEqual(attributes["srcdoc"].replace('<base href="about:srcdoc">', ""), watch.report.html)

    def test_another_process_is_awaited(self):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as job, gpuwhy.watch(job.pid) as watch:
            self.assertFalse(watch.wait(0.01))
            job.stdin.close()
            self.assertTrue(watch.wait(60))

    def test_a_forgotten_watch_ends(self):
        gpuwhy.watch()

    def test_bad_input_is_named(self):
        with self.assertRaisesRegex(gpuwhy.Error, "-nowhere.csv: No such file"):
            gpuwhy.explain("-nowhere.csv")
        with self.assertRaisesRegex(gpuwhy.Error, "--interval takes"):
            gpuwhy.watch(interval_ms=0)
        with self.assertRaises(ValueError):
            gpuwhy.explain("a\0b")

    def test_the_command_is_the_binary_and_passes_on_signals_as_it_found_them(self):
        self.assertEqual(COMMAND.read_bytes()[:4], b"\x7fELF")
        job = ["grep", "^SigIgn", "/proc/self/status"]
        for command in ([COMMAND], [sys.executable, "-m", "gpuwhy"]):
            ran = subprocess.run([*command, "run", "--", *job], capture_output=True, check=True)
            self.assertEqual(ran.stdout, subprocess.check_output(job))
        said = subprocess.check_output([COMMAND, "--version"], text=True)
        self.assertEqual(re.findall(r"\S+", said), ["gpuwhy", gpuwhy.__version__])
        self.assertTrue(Path(gpuwhy.__file__).with_name("py.typed").exists())


if __name__ == "__main__":
    unittest.main()
