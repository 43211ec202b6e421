"""Pickles over a socket pair, between control and a worker, with neither side ever waiting for the other."""

import contextlib
import pickle
import queue
import socket
import threading
from collections.abc import Callable


class Link[Sent, Received]:
    """Threads do the waiting. They stream each pickle, so a large one gives up the GIL every 64 kB.

    `deliver` is called on the reading thread, last of all with None, when the other side has gone.
    """

    def __init__(self, connection: socket.socket, deliver: Callable[[Received | None], object]) -> None:
        self._connection = connection
        self._outbox: queue.SimpleQueue[Sent | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, args=(deliver,), daemon=True).start()

    def send(self, message: Sent) -> None:
        self._outbox.put(message)

    def close(self) -> None:
        """Send what is waiting, then tell the other side that no more will come."""
        self._outbox.put(None)

    def wait(self) -> None:
        """Block until what was sent before `close` has left."""
        self._writer.join()

    def _write(self) -> None:
        with contextlib.suppress(OSError):  # The reader reports that the other side has gone.
            with self._connection.makefile("wb") as file:
                while (message := self._outbox.get()) is not None:
                    pickle.dump(message, file, pickle.HIGHEST_PROTOCOL)
                    del message  # Or it would live until the next one.
                    if self._outbox.empty():
                        file.flush()
            self._connection.shutdown(socket.SHUT_WR)

    def _read(self, deliver: Callable[[Received | None], object]) -> None:
        try:
            with (
                contextlib.suppress(OSError, EOFError, pickle.UnpicklingError),
                self._connection.makefile("rb") as file,
            ):
                while True:
                    deliver(pickle.load(file))
        finally:
            self.close()
            self.wait()
            self._connection.close()
            deliver(None)
