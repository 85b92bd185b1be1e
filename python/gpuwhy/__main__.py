"""`python -m gpuwhy` is the command, for when pip's bin folder is not on the PATH."""

import os
import signal
import sys

from ._library import FOLDER

if __name__ == "__main__":
    # Python ignores these two, and the job would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(os.path.join(FOLDER, "gpuwhy"), ["gpuwhy", *sys.argv[1:]])
