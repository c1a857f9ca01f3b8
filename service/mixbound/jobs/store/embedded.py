"""The store that `mixbound serve` runs for itself: a real Valkey or Redis, reachable only through a private socket."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from platformdirs import user_cache_path

VALKEY_VERSION = "9.1.0"
_LONGEST_SOCKET_PATH = 100
_LOCK_PATIENCE_SECONDS = 3  # Processes that were just killed may still hold the lock.


class StoreUnavailable(Exception):
    """The embedded store cannot be started."""


@dataclass(frozen=True)
class EmbeddedStore:
    program: str
    folder: Path
    socket: Path
    memory_mb: int

    @property
    def url(self) -> str:
        return f"unix://{quote(str(self.socket))}"

    @property
    def log(self) -> Path:
        return self.folder / "store.log"

    def run(self) -> None:
        """Become the server."""
        options = {
            "port": 0,
            "unixsocket": self.socket,
            "unixsocketperm": 700,
            "dir": self.folder,
            "logfile": self.log,
            "loglevel": "warning",
            "appendonly": "yes",
            "appendfsync": "always",  # With any other setting, a crash can lose a job that was accepted.
            "save": "",
            "maxmemory": f"{self.memory_mb}mb",
            "maxmemory-policy": "noeviction",
        }
        os.execv(
            self.program, [self.program, *(str(word) for name in options for word in (f"--{name}", options[name]))]
        )


@contextmanager
def embedded_store(folder: Path, memory_mb: int, say: Callable[[str], None]) -> Iterator[EmbeddedStore]:
    """Lock the folder and find the program. The caller starts it."""
    folder = folder.resolve()
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = stack.enter_context((folder / "lock").open("a"))
            (private := folder / "store").mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise StoreUnavailable(f"Cannot write to {folder}: {error.strerror}. Give another --data-dir.") from None
        _lock(lock.fileno(), folder)
        socket = private / "socket"
        if len(os.fsencode(socket)) > _LONGEST_SOCKET_PATH:
            socket = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mixbound-"))) / "socket"
        yield EmbeddedStore(server_program(say), private, socket, memory_mb)


def server_program(say: Callable[[str], None]) -> str:
    """A server on PATH, or else conda-forge's Valkey, which is installed into the user's cache folder once."""
    if found := shutil.which("valkey-server") or shutil.which("redis-server"):
        return found
    prefix = user_cache_path("mixbound", ensure_exists=True) / f"valkey-{VALKEY_VERSION}"
    with prefix.with_name("install.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "installed").exists():
            say(f"No Redis or Valkey is on PATH, so Valkey {VALKEY_VERSION} is being installed into {prefix}.")
            # In a process of its own, because the installer's threads would make forking unsafe.
            done = subprocess.run([sys.executable, "-P", __file__, prefix], capture_output=True, text=True)
            if not (prefix / "installed").exists():
                raise StoreUnavailable(
                    f"Valkey could not be installed ({done.stderr.strip().rpartition(chr(10))[2]}). Install a server "
                    "with `apt install redis-server` or `brew install valkey`, or name one with --redis-url."
                )
    return str(prefix / "bin" / "valkey-server")


def _lock(descriptor: int, folder: Path) -> None:
    os.set_inheritable(descriptor, True)  # The server holds it too, for as long as it lives.
    deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise StoreUnavailable(
                    f"Another mixbound service is using {folder}. Stop it, or give this one another --data-dir."
                ) from None
            time.sleep(0.05)


async def _install(prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    wanted = [f"valkey-server =={VALKEY_VERSION}"]
    packages = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    await install(packages, prefix, show_progress=False)
    (prefix / "installed").touch()


if __name__ == "__main__":
    asyncio.run(_install(Path(sys.argv[1])))
