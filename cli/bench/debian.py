"""Debian's source packages, from the system's own mirror."""

from pathlib import Path
from tempfile import TemporaryDirectory

from systemorph.sim.harness.cache import cached
from systemorph.sim.harness.progress import announce
from systemorph.sw.errors import ToolError
from systemorph.sw.processes.child import run_captured

_SOURCE = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"
# Lists of our own, which leave the system's alone.
_FOLDERS = {
    "Etc::SourceList": "sources.list",
    "Etc::SourceParts": "none",
    "State::Lists": "lists",
    "Cache": ".",
}


def source_archive(package: str) -> Path:
    """Upstream's release, without Debian's patches. It is fetched once, and needs no root."""

    def fetch(folder: Path) -> None:
        announce(f"Fetching Debian's source package {package}")
        index = _run("apt-get", "indextargets", "--format", _SOURCE, "Origin: Debian").splitlines()
        if not index:
            raise ToolError(f"apt knows no Debian mirror for {package}; run apt-get update")
        with TemporaryDirectory(prefix="systemorph-") as name:
            Path(name, "lists/partial").mkdir(parents=True)
            Path(name, "sources.list").write_text(index[0] + "\n")
            apt = ["apt-get", "-qq", *(f"-oDir::{key}={name}/{to}" for key, to in _FOLDERS.items())]
            _run(*apt, "update")
            _run("env", f"--chdir={folder}", *apt, "source", "--download-only", package)

    return next(cached("debian", package, fetch).glob(f"{package}_*.orig.tar.*[z2]"))


def unpack(archive: Path, folder: Path) -> None:
    _run("tar", "xf", str(archive), "--strip-components=1", "--no-same-owner", "-C", str(folder))


def _run(*command: str) -> str:
    try:
        result = run_captured(command)
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None
    if result.returncode:
        raise ToolError(f"cannot get a source package from Debian: {result.stderr.strip()}")
    return result.stdout
