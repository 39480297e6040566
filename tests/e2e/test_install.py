"""What people install is not the checkout: the wheel must hold everything that runs."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


async def test_the_wheel_holds_every_file_and_runs_a_job(
    tmp_path, controllers, scope, jobs, kubelet
):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "services", source / "services", ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, source], check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)

    def files(folder):
        return {file.relative_to(folder) for file in folder.rglob("*") if file.is_file()}

    assert files(site / "podledger") == files(source / "services" / "podledger")
    controllers(*scope, env={"PYTHONPATH": str(site)}).start()
    await jobs.create("installed")
    await kubelet.finish((await jobs.live_pods("installed"))[0])
    await jobs.reaches("installed", "Complete")
