"""Ctrl-C and `kill` end a command by an exception, so that its scratch files are removed."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

RETRY_SECONDS = 0.05  # Long enough for the finaliser to end, and too short to notice.


class Terminated(SystemExit):
    """Exits with the status that a shell gives to a process that this signal killed."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.signal = signal.Signals(number)


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    def terminate(number: int, frame: object) -> None:
        raise Terminated(number)

    def repeat(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception raised in a finaliser or a callback, as during compilation."""
        if not isinstance(lost.exc_value, KeyboardInterrupt | Terminated):
            usual_hook(lost)
            return
        number = getattr(lost.exc_value, "signal", signal.SIGINT)
        threading.Timer(RETRY_SECONDS, _thread.interrupt_main, [number]).start()

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            usual_hook, sys.unraisablehook = sys.unraisablehook, repeat
            stack.callback(setattr, sys, "unraisablehook", usual_hook)
            for name in ("SIGTERM", "SIGHUP"):
                number = getattr(signal, name, None)
                if number and signal.getsignal(number) is signal.SIG_DFL:  # Not so under nohup.
                    stack.callback(signal.signal, number, signal.signal(number, terminate))
        yield
