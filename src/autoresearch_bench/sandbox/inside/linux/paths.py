"""The paths that every job may read or write."""

import os
import sys
import sysconfig
from pathlib import Path

# Not all of /usr, /opt or a Python prefix: checkouts live in /usr/src, and a prefix can be the checkout.
_LIBRARY_FOLDERS = ("bin", "sbin", "lib", "lib64", "libexec", "include")
_SYSTEM = """/usr/share /nix/store /etc/ld.so.cache /etc/localtime /etc/passwd /etc/group /etc/nsswitch.conf
    /etc/os-release /etc/mime.types /etc/fonts /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo
    /proc/stat /sys/devices/system/cpu /sys/devices/system/node /sys/fs/cgroup
    /etc/ssl/openssl.cnf /etc/perl /etc/alternatives"""
_GPU_SYSTEM = "/sys /proc/driver /proc/devices /proc/modules /proc/sys/vm /usr/local/cuda /opt/rocm"
_GPU_DEVICES = ("nvidia*", "dri", "kfd", "dxg")


def is_package_folder(path: str) -> bool:
    """Whether it holds installed packages. Other entries of `sys.path` are the user's own code."""
    return Path(path).name in ("site-packages", "dist-packages")


def problem_packages() -> list[Path]:
    """Installed packages that hold evaluators and reference values."""
    names = ("autoresearch_bench", "autoresearch_problems")
    paths = (Path(folder, name) for folder in filter(is_package_folder, sys.path) for name in names)
    return [path.resolve() for path in paths if os.access(path, os.F_OK)]


def library_path() -> list[str]:
    """The folders of LD_LIBRARY_PATH, as they are meant in this working directory."""
    entries = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    return [str(Path(entry).absolute()) for entry in entries if entry]


def library_variable() -> dict[str, str]:
    """Returns LD_LIBRARY_PATH for a child. A cluster's Python may not start without it."""
    return {"LD_LIBRARY_PATH": os.pathsep.join(folders)} if (folders := library_path()) else {}


def _shared_libraries() -> list[str]:
    """Lists the libraries on that path, and not their folders, which may be a checkout or a home."""
    patterns = ("*.so", "*.so.*")
    return [str(file) for folder in library_path() for name in patterns for file in Path(folder).glob(name)]


def readable(gpu: bool) -> list[str]:
    prefixes = ("/", "/usr", "/usr/local", sys.base_prefix)
    return [
        *(str(Path(prefix, name)) for prefix in prefixes for name in _LIBRARY_FOLDERS),
        *filter(is_package_folder, sys.path),
        sysconfig.get_path("stdlib"),
        sys.executable,
        str(Path(sys.prefix, "pyvenv.cfg")),
        *_shared_libraries(),
        *_SYSTEM.split(),
        *map(str, Path("/etc").glob("java*")),  # Debian's and Fedora's JDKs link to their settings there.
        *(_GPU_SYSTEM.split() if gpu else ()),
    ]


def writable(gpu: bool) -> list[str]:
    devices = [str(path) for pattern in _GPU_DEVICES for path in Path("/dev").glob(pattern)] if gpu else []
    return ["/dev/null", "/dev/zero", "/dev/shm", *devices]
