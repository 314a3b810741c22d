"""Processes that each keep a control plane of their own."""

import multiprocessing
import queue
from contextlib import suppress

from tests.model import product
from tests.model.cluster import running_cluster


class Workers:
    """A function that they are given gets the worker's cluster, the command's arguments and one job."""

    def __init__(self, arguments):
        context = multiprocessing.get_context("fork")
        self._jobs, self._answers, self._waiting = context.Queue(), context.Queue(), []
        self._processes = [context.Process(target=self._work, args=(arguments,)) for _ in range(arguments.workers)]

    def __enter__(self):
        for process in self._processes:
            process.start()
        return self

    def __exit__(self, kind, *exception):
        for process in self._processes:
            if kind:
                process.terminate()
            else:
                self._jobs.put(None)
        for process in self._processes:
            process.join()

    def map(self, function, jobs):
        """The answers as they come."""
        self._waiting, busy = list(jobs), 0
        while self._waiting or busy:
            while self._waiting and busy < len(self._processes):
                self._jobs.put((function, self._waiting.pop(0)))
                busy += 1
            yield self._next_answer()
            busy -= 1

    def drop_the_rest(self):
        self._waiting.clear()

    def _next_answer(self):
        while all(it.is_alive() for it in self._processes):
            with suppress(queue.Empty):
                return self._answers.get(timeout=1)
        raise SystemExit("a worker has died")

    def _work(self, arguments):
        product.use_checkout(arguments.checkout)
        with running_cluster() as cluster:
            while job := self._next_job():
                function, argument = job
                self._answers.put(function(cluster, arguments, argument))

    def _next_job(self):
        while multiprocessing.parent_process().is_alive():
            with suppress(queue.Empty):
                return self._jobs.get(timeout=1)
        return None
