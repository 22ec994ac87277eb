# exit: 0
# calls: leaf=3
"""Signals are blocked, waited for and written to a descriptor; the mask stays the program's."""

import os
import signal


def leaf():
    return 1


wanted = [signal.SIGUSR1, signal.SIGRTMIN]
signal.pthread_sigmask(signal.SIG_SETMASK, wanted)
for number in wanted:
    os.kill(os.getpid(), number)
    print(leaf(), signal.sigpending(), signal.sigwaitinfo(wanted).si_signo)
print(sorted(signal.pthread_sigmask(signal.SIG_SETMASK, [])))

reader, writer = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(writer)
signal.signal(signal.SIGUSR2, lambda *unused: leaf())
signal.raise_signal(signal.SIGUSR2)
print(os.read(reader, 8))
