"""Each install method gives a symsweep that trains, tabulates and predicts outside the checkout."""

import os
import re
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

from conftest import BINARY, ROOT, run_symsweep

TRAINING_SCRIPT = """
import numpy as np, symsweep
t = 0.1 * np.arange(60)
symsweep.fit_model(np.stack([np.cos(t), -np.sin(t)], axis=1), time=t, model="linear").save("model.h5")
crossings = symsweep.load_model("model.h5").predict([1, 0], 100, section="q1=0")
np.testing.assert_allclose(crossings.t, [1.5 * np.pi], atol=1e-5)
assert len(symsweep.run_sweep(system="pendulum", model="linear", seed=range(2), test=20, ranks=2)) == 2
"""


def run_command(*arguments, **variables):
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("SYMSWEEP", "SYMSWEEP_LIBRARY", "PYTHONPATH")
    }
    command, environment = list(map(str, arguments)), environment | variables
    process = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def check_sweep_and_table(binary):
    settings = ["system=nls:6", "model=TLx4,KLx4", "budget=smoke", "train=200", "test=100", "hidden=8"]
    run_symsweep("run", *settings, "-o", "lattice.h5", ranks=2, binary=binary)
    assert "KLx4" in run_symsweep("table", "lattice.h5", binary=binary).stdout


def check_example(prefix):
    (pkg_config_path,) = prefix.glob("lib*/**/symsweep.pc")
    flags = run_command(
        "pkg-config", "--cflags", "--libs", "symsweep", PKG_CONFIG_PATH=str(pkg_config_path.parent)
    ).split()
    run_command("cc", ROOT / "examples" / "orbit.c", "-Wall", "-Werror", *flags, "-lm", "-o", "orbit")
    run_command(
        "cmake", "-S", ROOT / "examples", "-B", "example", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"
    )
    run_command("cmake", "--build", "example")
    output = run_command("example/orbit", "lattice.h5", "model=KLx4")
    assert output == run_command(
        "./orbit", "lattice.h5", "model=KLx4", LD_LIBRARY_PATH=str(pkg_config_path.parent.parent)
    )
    lines = output.splitlines()
    assert lines[0].startswith("KLx4 on nls:6")
    assert 0 < float(lines[2].split()[1]) < 0.2  # The true step moves the state by 0.7.


def test_cmake_install_is_relocatable_and_exports_only_the_api(tmp_path):
    run_command("cmake", "--install", BINARY.parent, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    check_sweep_and_table(prefix / "bin" / "symsweep")
    check_example(prefix)
    (library_path,) = prefix.glob("lib*/**/libsymsweep.so")
    exported_symbols = run_command(
        "nm", "--dynamic", "--defined-only", "--just-symbols", library_path
    ).split()
    assert {name.split("_")[0] for name in exported_symbols} == {"symsweep"}
    hdf5_path = re.search(r"libhdf5\S* => (\S+)", run_command("ldd", library_path))[1]
    assert ("libmpi" in run_command("ldd", library_path)) == ("libmpi" in run_command("ldd", hdf5_path))


def build_wheel_from_git_url():
    """Return the path of the wheel. Only packaging is under test, so the build has -O0 and one back end."""
    definitions = ["CMAKE_C_FLAGS_RELEASE=-O0", "SYMSWEEP_MAX_ISA=baseline"]
    options = ["--no-deps", "--no-cache-dir"]
    options += [f"--config-settings=cmake.define.{definition}" for definition in definitions]
    source_directory = Path("source").resolve()
    for name in run_command(
        "git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard"
    ).splitlines():
        if os.path.lexists(ROOT / name):
            (source_directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source_directory / name, follow_symlinks=False)
    for git_arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "."],
    ):
        run_command("git", "-C", source_directory, *git_arguments)
    run_command(sys.executable, "-m", "pip", "wheel", *options, f"git+{source_directory.as_uri()}")
    shutil.rmtree(source_directory)
    (wheel_path,) = Path().glob("symsweep-*.whl")
    return wheel_path


def test_pip_install_provides_program_library_and_report(tmp_path):
    venv.create("env")
    python = tmp_path / "env" / "bin" / "python"
    run_command(
        sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", build_wheel_from_git_url()
    )
    (site_packages,) = (tmp_path / "env" / "lib").glob("python*/site-packages")
    (site_packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    check_sweep_and_table(python.with_name("symsweep"))
    check_example(site_packages / "symsweep")
    script = (
        "import symsweep; print(symsweep.Archive('lattice.h5').best().model().predict([0.1] * 12, 3).shape)"
    )
    assert run_command(python, "-c", script) == "(4, 12)\n"
    run_command(python, "-c", TRAINING_SCRIPT)
    run_command(python.with_name("symsweep-report"), "lattice.h5", "-o", "report")
    assert list(Path("report").glob("*.html"))
