"""A user's working directory, and the real commands run in it."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import yaml
from ratebench.runtime.store import DiskStore
from ratebench.runtime.tables import MANIFEST

BIN = Path(sys.executable).parent


class Project:
    def __init__(self, path, repository):
        self.path, self.repository = path, repository
        self.config = path / "config.yaml"
        self.results = path / "results"
        self.environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
        self.environment.pop("SNAKEMAKE_PROFILE", None)

    def configure(self, settings):
        self.config.write_text(yaml.safe_dump(settings, sort_keys=False))

    def snakemake(self, *options):
        """The README's command, for this folder's config."""
        snakefile = self.repository / "Snakefile"
        return ["snakemake", "-s", snakefile, "--configfile", self.config, "-c", "all", *options]

    @staticmethod
    def with_own_mounts():
        """The start of a command that may mount a disk for itself alone."""
        private = ["unshare", "--map-root-user", "--mount"]
        if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
            pytest.skip("a private disk needs Linux user namespaces")
        return private

    def run(self, command, succeeds=True, **environment):
        """Its output, which never holds a traceback."""
        with self.start(command, **environment) as process:
            return self.finish(process, succeeds)

    @contextmanager
    def start(self, command, **environment):
        with (self.path / "terminal.txt").open("w") as terminal:
            process = psutil.Popen(
                list(map(str, command)),
                cwd=self.path,
                env=self.environment | environment,
                stdin=subprocess.DEVNULL,
                stdout=terminal,
                stderr=terminal,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            for left in self.processes_of(process):
                with suppress(psutil.NoSuchProcess):
                    left.kill()
            process.wait()

    def finish(self, process, succeeds=True):
        status = process.wait(900)
        assert (status == 0) == succeeds, self.terminal
        assert "Traceback" not in self.terminal, self.terminal
        return self.terminal

    @property
    def terminal(self):
        return (self.path / "terminal.txt").read_text()

    @staticmethod
    def processes_of(process):
        """All that still run in the session that `start` made, orphans included."""
        found = []
        for other in psutil.process_iter():
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                if os.getsid(other.pid) == process.pid and other.status() != psutil.STATUS_ZOMBIE:
                    found.append(other)
        return found

    def wait_until(self, condition, seconds=300):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.terminal
            time.sleep(0.02)

    @property
    def store(self):
        return DiskStore(self.results / "cells")

    def packs(self):
        """When each was written."""
        return {path: path.stat().st_mtime_ns for path in self.results.glob("cells/*/*.npz")}

    def tables(self, study, results="results"):
        """The bytes of each file but the manifest, which names the command that made them."""
        files = (self.path / results / "tables" / study).glob("[!.]*")
        tables = {path.name: path.read_bytes() for path in files if path.name != MANIFEST}
        assert tables
        return tables


@pytest.fixture(scope="session")
def new_project(tmp_path_factory, repository):
    return lambda: Project(tmp_path_factory.mktemp("my project"), repository)


@pytest.fixture
def project(new_project):
    return new_project()


@pytest.fixture(scope="session")
def smoke(new_project, repository):
    """A finished run of config/smoke.yaml, which tests only read."""
    project = new_project()
    shutil.copytree(repository / "config", project.path / "config")
    shutil.copy(repository / "config/smoke.yaml", project.config)
    project.first_output = project.run(project.snakemake())
    return project
