"""Where things are kept under $PERDURE_HOME."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path


class LocalError(Exception):
    """Something on this machine is in the way. The message says what to do."""


@dataclass(frozen=True, slots=True)
class Home:
    root: Path

    def prepare(self) -> None:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.runs.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise LocalError(f"cannot use {self.root}: {error.strerror}. Set PERDURE_HOME to another folder") from None

    @property
    def data(self) -> Path:
        return self.root / "postgres"

    @property
    def log(self) -> Path:
        return self.root / "postgres.log"

    @property
    def sockets(self) -> Path:
        """Not under the root, because a socket's path may be only about 100 bytes long."""
        return Path("/tmp", f"perdure-{os.geteuid()}-{hashlib.sha256(bytes(self.root)).hexdigest()[:12]}")

    @property
    def users_lock(self) -> Path:
        """Shared by every command that uses the server. The supervisor takes it whole to stop the server."""
        return self.root / "users.lock"

    @property
    def supervisor_lock(self) -> Path:
        return self.root / "keeper.lock"

    @property
    def naming_lock(self) -> Path:
        """Held between finding that a name is free and creating its run."""
        return self.root / "naming.lock"

    @property
    def ready(self) -> Path:
        """There while the supervisor's server takes connections."""
        return self.root / "ready"

    @property
    def runs(self) -> Path:
        """A lock and a scratch folder for each run that is being driven."""
        return self.root / "runs"

    @property
    def workspaces(self) -> Path:
        return self.root / "workspaces"

    @property
    def files(self) -> Path:
        return self.root / "files"

    def lock_of(self, uid: str) -> Path:
        return self.runs / f"{uid}.lock"
