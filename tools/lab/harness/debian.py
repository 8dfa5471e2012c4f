"""Unpacks Debian packages of any architecture into a folder.

apt runs on the host's sources but with lists and a package database of its own, so it needs no
root, and the host's dpkg never learns of a foreign architecture.
"""

import re
from pathlib import Path

from .host import LabError, call


class Apt:
    def __init__(self, state: Path, architecture: str, source: str | None = None) -> None:
        """`source` is a line of sources.list(5) to use in place of the host's."""
        self._architecture = architecture
        self._downloads = state / "archives"
        for folder in (state / "lists", self._downloads):
            (folder / "partial").mkdir(parents=True)
        (state / "status").touch()
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Dir::State::Lists": state / "lists",
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Debug::NoLocking": "true",
        }
        if source:
            (state / "sources.list").write_text(f"{source}\n")
            settings["Dir::Etc::SourceList"] = state / "sources.list"
            settings["Dir::Etc::SourceParts"] = "-"
        self._options = [f"-o{name}={value}" for name, value in settings.items()]
        call("apt-get", *self._options, "update")

    def kernel_release(self) -> str:
        """The newest Linux 6.12 that Debian has built."""
        flavour = f"cloud-{self._architecture}"
        # Debian 12 has it under the first name, Debian 13 under the second.
        for package in (f"linux-image-6.12-{flavour}", f"linux-image-{flavour}"):
            depends = call("apt-cache", *self._options, "depends", package, check=False)
            if found := re.search(rf"linux-image-(6\.12\.\S+)-{flavour}", depends):
                return found[1]
        raise LabError(f"apt offers no Linux 6.12 for {flavour}: add Debian 12's security suite")

    def unpack(self, tree: Path, *packages: str) -> None:
        call("apt-get", *self._options, "download", *packages, cwd=self._downloads)
        self._extract_downloads(tree)

    def unpack_with_dependencies(self, tree: Path, package: str) -> None:
        only_fetch = ["--yes", "--download-only", "--no-install-recommends"]
        call("apt-get", *self._options, "install", *only_fetch, package)
        self._extract_downloads(tree)

    def _extract_downloads(self, tree: Path) -> None:
        for package in self._downloads.glob("*.deb"):
            call("dpkg-deb", "--extract", package, tree)
            package.unlink()
