"""CMake's search for libraries, in a small project that includes cmake/Dependencies.cmake."""

import subprocess
from pathlib import Path

from conftest import ROOT

# Each mock library and header is the minimum that CMake's search needs.
MOCK_HDF5_FILES = {
    "include/hdf5.h": '#include "H5pubconf.h"\n#include <mpi.h>\n',
    "include/H5pubconf.h": '#define H5_HAVE_PARALLEL 1\n#define H5_VERSION "1.14.6"\n',
    "include/iconv.h": "#define iconv_close libiconv_close\nint libiconv_close(void *);\n",
    "hdf5.c": "int H5open(void) { return 0; }\n",
    "iconv.c": "int libiconv_close(void *converter) { return 0; }\n",
    "lib/cmake/hdf5/hdf5-config.cmake": (
        'get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)\n'
        "add_library(hdf5-shared SHARED IMPORTED)\n"
        "set_target_properties(hdf5-shared PROPERTIES IMPORTED_LOCATION ${root}/lib/libhdf5.so\n"
        "  INTERFACE_INCLUDE_DIRECTORIES ${root}/include)\n"
        "set(HDF5_INCLUDE_DIR ${root}/include)\n"
        "set(HDF5_VERSION 1.14.6)\nset(HDF5_ENABLE_PARALLEL ON)\n"
    ),
}


def configure_project(*options, preamble=""):
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 4.4)\nproject(probe C)\n"
        f'{preamble}\ninclude("{ROOT}/cmake/Modules.cmake")\ninclude("{ROOT}/cmake/Dependencies.cmake")\n'
        "add_executable(probe probe.c)\ntarget_link_libraries(probe module_hdf5 module_iconv)\n"
    )
    Path("probe.c").write_text(
        "#include <hdf5.h>\n#include <iconv.h>\n"
        "int main(void) { int flag; return MPI_Initialized(&flag) + iconv_close(0); }\n"
    )
    command = ["cmake", "-B", "build", "-G", "Ninja", *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_parallel_hdf5_beside_gnu_libiconv_links():
    prefix = Path("prefix").resolve()
    for name, content in MOCK_HDF5_FILES.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(content)
    for name in ("hdf5", "iconv"):
        subprocess.run(
            ["cc", "-shared", "-fPIC", f"{name}.c", "-o", f"lib/lib{name}.so"], cwd=prefix, check=True
        )
    # The probe uses neither Random123 nor libcsv; these values prevent their download.
    options = [f"-D{name}={prefix}" for name in ("RANDOM123_INCLUDE_DIR", "CSV_INCLUDE_DIR", "CSV_LIBRARY")]
    options += ["-DRANDOM123_IS_USABLE=ON", "-DCSV_IS_USABLE=ON"]
    process = configure_project(f"-DHDF5_ROOT={prefix}", *options)
    assert process.returncode == 0, process.stderr
    subprocess.run(["cmake", "--build", "build"], check=True)
    subprocess.run(["build/probe"], check=True)


def test_missing_library_is_fetched_and_its_hash_is_verified():
    Path("mirror").mkdir()
    Path("mirror/librandom123_1.14.0+dfsg.orig.tar.xz").write_text("other content")
    process = configure_project(
        f"-DSYMSWEEP_SOURCE_MIRROR={Path('mirror').resolve()}", preamble="set(RANDOM123_INCLUDE_DIR OFF)"
    )
    assert process.returncode != 0
    assert "does not match expected value" in " ".join((process.stdout + process.stderr).split())
