"""A local sweep's worker process. It reads pickled jobs, and writes a pickled outcome for each."""

import logging
import os
import pickle
import signal
import threading
from queue import SimpleQueue
from typing import Any

from czsl_bench.utils.process import configure_process
from czsl_bench.utils.progress import log


def serve_jobs() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The sweep handles it, and closes the pipe.
    configure_process()
    # The pipes leave the standard streams, which a method may use.
    requests, responses = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    thread_count, prefix, log_level = pickle.load(requests)
    log.addHandler(handler := logging.StreamHandler())
    handler.setFormatter(logging.Formatter(f"{prefix}%(message)s"))
    log.setLevel(log_level)
    messages: SimpleQueue[Any] = SimpleQueue()

    def read_requests() -> None:
        try:
            while True:
                messages.put(pickle.load(requests))
        finally:  # The sweep has ended, or was killed.
            os._exit(1)

    threading.Thread(target=read_requests, daemon=True).start()
    import torch

    torch.set_num_threads(thread_count)
    while True:
        job, device = pickle.loads(messages.get())
        pickle.dump(job(device), responses)
        responses.flush()
