"""Really installs a small package, offline, into a temporary folder."""

import subprocess
import sys
import zipfile

from uv import find_uv_bin


def install_package(folder, name, files, entry_points):
    """Builds a wheel and installs it. Returns the folder to put on PYTHONPATH, the same for every package.

    `files` maps paths to texts, and `entry_points` maps each group to its `{name: "module:object"}`.
    """
    stem = f"{name.replace('-', '_')}-1.0"
    metadata = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        "WHEEL": "Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "".join(
            f"[{group}]\n" + "".join(f"{key} = {value}\n" for key, value in entries.items())
            for group, entries in entry_points.items()
        ),
        "RECORD": "",
    }
    contents = files | {f"{stem}.dist-info/{file}": text for file, text in metadata.items()}
    contents[f"{stem}.dist-info/RECORD"] = "".join(f"{path},,\n" for path in contents)
    wheel, site = folder / f"{stem}-py3-none-any.whl", folder / "site-packages"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in contents.items():
            archive.writestr(path, text)
    options = ["--offline", "--no-index", "--no-cache", "--no-config", "--reinstall", "--quiet"]
    subprocess.run(
        [find_uv_bin(), "pip", "install", *options, "--python", sys.executable, "--target", site, wheel],
        check=True,
    )
    return site
