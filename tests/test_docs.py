"""The examples in the docs, and every file in configs/."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w
import yaml
from planted import Planted
from services import Services, free_port, wait_until

from dwkmeans import WKMeans

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ENV = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def shell(command, folder, **env):
    done = subprocess.run(command, shell=True, cwd=folder, env=ENV | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.replace(f"{folder}/", "")


NUMBER = re.compile(r"[−-]?\d[\d,]*(?:\.\d+)?")


def assert_same_output(printed, shown):
    """But for the last digits, which may differ between CPUs and versions of NumPy."""
    assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", shown).split(), printed
    for found, expected in zip(NUMBER.findall(printed), NUMBER.findall(shown), strict=True):
        last_digit = 10.0 ** -len(expected.partition(".")[2]) * ("." in expected)
        found, expected = (float(text.replace(",", "").replace("−", "-")) for text in (found, expected))
        assert found == pytest.approx(expected, rel=0.002, abs=1.5 * last_digit), printed


@pytest.mark.parametrize("printed", ["4 clusters, 0.52", "3 clusters, 0.55", "3 groups, 0.52", "3 clusters, −0.52"])
def test_other_output_is_noticed(printed):
    assert_same_output("3 clusters, 0.53", "3 clusters, 0.52")
    with pytest.raises(AssertionError):
        assert_same_output(printed, "3 clusters, 0.52")


@pytest.fixture
def checkout(tmp_path):
    """A folder that looks like a checkout after the demo, with a smaller store."""
    for name in ("scripts", "configs"):
        (tmp_path / name).symlink_to(ROOT / name)
    Planted(60_000).write(tmp_path / "demo/data.zarr")
    return tmp_path


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_examples_run_and_print_what_the_page_shows(page, checkout):
    script, printed, before = "", "", ""
    for language, body in re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL):
        if language == "python":  # a block may use the names of those before it
            (checkout / "example.py").write_text(script := f"{script}\n{body}")
            output = shell("python example.py", checkout)
            printed, before = output.removeprefix(before), output
        elif language == "text":
            assert_same_output(printed, body)
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE):
                output = shell(command, checkout)
                if shown:
                    assert_same_output(output, shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower()


def test_the_reference_has_every_default():
    listed = dict(re.findall(r"^\| `(\w+)` \| `([^`]+)` \|", (ROOT / "docs/python.md").read_text(), re.MULTILINE))
    assert listed == {name: repr(value).replace("'", '"') for name, value in WKMeans().get_params().items()}


def run_local(config, folder, services):
    shell(f"python scripts/trips.py demo/trips && dwkmeans fit --config {config}", folder)


def run_on_s3(config, folder, services):
    import s3fs

    s3 = s3fs.S3FileSystem(**(options := services.s3()))
    s3.mkdir("my-bucket")
    s3.put(str(folder / "demo/data.zarr"), "my-bucket/data.zarr", recursive=True)
    head = config.read_text().partition("[storage_options]")[0]
    (folder / "mine.toml").write_text(head + tomli_w.dumps({"storage_options": options}))
    shell("dwkmeans fit --config mine.toml", folder)
    s3.get("my-bucket/run", str(folder / "demo/run"), recursive=True)


def allocation(folder):
    """The environment of a SLURM job, with a stand-in for srun. scripts/slurm.py runs the real one."""
    (srun := folder / "bin/srun").parent.mkdir()
    srun.write_text('#!/bin/sh\nshift # its option\nexec "$@"\n')
    srun.chmod(0o755)
    return {
        "PATH": f"{srun.parent}:{ENV['PATH']}",
        "SLURM_JOB_ID": "1",
        "SLURMD_NODENAME": "127.0.0.1",
        "SLURM_CPUS_PER_TASK": "2",
        "SLURM_MEM_PER_CPU": "2048",
    }


def run_as_slurm_would(config, folder, services):
    shell(f"{config} demo/data.zarr demo/run -k 8", folder, **allocation(folder))


def test_a_cancelled_slurm_job_frees_its_lease(checkout):
    command, work = ["configs/slurm.sh", "demo/data.zarr", "run", "-k", "8"], checkout / "run/.unfinished"
    with subprocess.Popen(command, cwd=checkout, env=ENV | allocation(checkout), process_group=0) as job:
        try:
            wait_until((work / "survey.npz").exists)
            os.killpg(job.pid, signal.SIGTERM)
            job.wait(60)
        finally:  # as SLURM does once the script has ended
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
    assert (work / "survey.npz").exists()
    assert not any(work.glob("lease-*"))


def run_as_kubernetes_would(config, folder, services):
    text = config.read_text().replace("tcp://dwkmeans-scheduler", "tcp://127.0.0.1").replace("0.0.0.0", "127.0.0.1")
    text = text.replace("8786", str(free_port())).replace("/mnt", str(folder / "demo"))
    pods = [each["spec"]["template"]["spec"] for each in yaml.safe_load_all(text) if each["kind"] != "Service"]
    *daemons, job = (pod["containers"][0]["command"] for pod in pods)
    for command in daemons:
        services.start(*command)
    shell(shlex.join(job), folder)


RUNNERS = {"s3.toml": run_on_s3, "slurm.sh": run_as_slurm_would, "kubernetes.yaml": run_as_kubernetes_would}


@pytest.mark.parametrize("config", sorted(ROOT.glob("configs/*")), ids=lambda config: config.name)
def test_every_config_runs(config, checkout):
    with Services(checkout / "elsewhere") as services:
        RUNNERS.get(config.name, run_local)(config, checkout, services)
    (marker,) = checkout.glob("demo/*/_SUCCESS")
    assert WKMeans.load(marker.parent).evidence_.structured
