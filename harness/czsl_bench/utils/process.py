"""Process-wide tuning. Only the command and its workers apply it: a library call must not."""

import ctypes
import gc
import os
import platform


def configure_process() -> None:
    """Call it before torch is imported."""
    # Importing torch allocates millions of objects, which each full collection would scan again.
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 1000)
    # A spinning thread takes the core of the one that it waits for, if another process shares the
    # CPU. OpenMP reads this when torch is imported.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # glibc returns freed tensors to the system, and mapping them again takes a third of a step.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 512 << 20)
