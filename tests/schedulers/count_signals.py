"""Prints each signal that it gets, and ends a second after the first."""

import os
import select
import signal

wake, woken = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(woken)
for number in signal.SIGTERM, signal.SIGUSR1:
    signal.signal(number, lambda *_: None)
print("ready", flush=True)

# gpuwhy passes a signal on after 0.1 s, so a second copy would come within this time.
patience_s = 30
while select.select([wake], [], [], patience_s)[0]:
    patience_s = 1
    for number in os.read(wake, 99):
        print("got", signal.Signals(number).name, flush=True)
