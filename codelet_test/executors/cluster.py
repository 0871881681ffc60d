"""A Dask cluster, as the command sees it."""

import logging
import pickle
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from codelet_test.errors import UsageError
from codelet_test.executors import remote
from codelet_test.executors.interface import Function, RemoteExecutor, Reply, Shared
from codelet_test.executors.remote import Payload, unpickled

_CONNECT_SECONDS = 3
# How long a cluster may be without workers: at the start, or while lost ones are replaced.
_SECONDS_WITHOUT_WORKERS = 30
_WATCH_SECONDS = 1


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
            from distributed.comm.addressing import get_address_host_port
        except ImportError:
            advice = "install it with pip install 'codelet-test[distributed]'"
            raise UsageError(f"--scheduler needs Dask; {advice}", "--scheduler") from None
        self._address = address
        # What goes wrong is told in one message, not in Dask's log.
        for name in ("distributed", "distributed.client", "tornado", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        try:
            get_address_host_port(address)  # A Client that is given a malformed one takes seconds to go away.
            self.client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except Exception as error:
            advice = "start one with `dask scheduler`, and give its address, such as tcp://127.0.0.1:8786"
            raise self.error(f"can't be reached ({str(error) or type(error).__name__}); {advice}") from None
        self._known: set[str] = set()
        self.threads, self._counted, self._last_seen = 0, 0.0, time.monotonic()

    def watch(self) -> None:
        """Counts the workers, which may come and go, and checks the version of each new one."""
        if time.monotonic() - self._counted < _WATCH_SECONDS:
            return
        with self.explaining():
            workers = self.client.nthreads()
            self._check_versions(sorted(set(workers) - self._known))
            self.threads, self._counted = sum(workers.values()), time.monotonic()
        if self.threads:
            self._last_seen = self._counted
        elif self._counted - self._last_seen > _SECONDS_WITHOUT_WORKERS:
            advice = f"start some with `dask worker {self._address}`"
            raise self.error(f"has had no worker for {_SECONDS_WITHOUT_WORKERS} s; {advice}")

    def _check_versions(self, workers: list[str]) -> None:
        """Refuses workers of another version. One that does not answer is still checked with each task."""
        if not workers:
            return
        self._known.update(workers)
        with suppress(OSError):
            found = self.client.run(
                version, "codelet-test", workers=workers, on_error="return", callback_timeout=_CONNECT_SECONDS
            )
            for worker, answer in found.items():
                if isinstance(answer, ImportError):
                    raise self.error(f"has a worker without codelet-test, {worker}; install this version there")
                if isinstance(answer, str):
                    remote.check_version(f"the worker {worker}", answer, remote.own_version())

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except (UsageError, MemoryError):
            raise
        except Exception as error:
            if self.client.status != "running":
                raise self.error("was lost during the run") from None
            cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            raise self.error(f"failed ({cause}); it and its workers need this version of codelet-test") from None

    def error(self, cause: str) -> UsageError:
        return UsageError(f"the scheduler {self._address!r} {cause}", self._address)

    def close(self) -> None:
        with suppress(Exception):
            self.client.close(timeout=_CONNECT_SECONDS)


@dataclass
class _Ticket:
    cluster: Cluster
    future: Any

    def reply(self) -> Reply | None:
        from distributed import KilledWorker

        with self.cluster.explaining():
            while True:
                self.cluster.watch()
                try:
                    reply, root = self.future.result(timeout=_WATCH_SECONDS)
                    return unpickled(reply, root) if reply else None
                except KilledWorker:  # Dask itself has tried several by now.
                    return None
                except TimeoutError:
                    pass

    def cancel(self) -> None:
        self.future.release()


class ClusterExecutor(RemoteExecutor[Shared]):
    bundle_seconds = 0.4

    def __init__(self, cluster: Cluster, payload: Payload) -> None:
        self._cluster, self._run = cluster, uuid.uuid4().hex
        cluster.watch()
        with cluster.explaining():
            # A task's result, unlike scattered data, is made again when the worker that held it is lost.
            self._payload = cluster.client.submit(remote.accept, remote.own_version(), pickle.dumps(payload))

    @property
    def workers(self) -> int:
        return max(self._cluster.threads, 1)

    def submit(self, function: Function, tasks: Sequence[Any]) -> _Ticket:
        request = pickle.dumps((function, tasks))
        with self._cluster.explaining():
            future = self._cluster.client.submit(
                remote.answer, self._run, self._payload, request, remote.own_version(), pure=False
            )
        return _Ticket(self._cluster, future)

    def close(self) -> None:
        client = self._cluster.client
        with suppress(Exception):
            client.run(remote.dismiss, self._run, on_error="ignore", callback_timeout=_CONNECT_SECONDS)
