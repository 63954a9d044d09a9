"""Builds the portable runtime that lets the agent run in any image: `python bundle.py FOLDER`.

It holds this interpreter, the part of the standard library that the agent imports, their shared libraries, and the
loader. Started through that loader, it needs nothing from the image around it, not even a libc.
"""

import compileall
import pkgutil
import py_compile
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

import perdure_worker

# Imported only when first needed, by the agent or by the standard library itself.
LATE_IMPORTS = (
    *("ctypes", "encodings.ascii", "encodings.idna", "encodings.latin_1", "encodings.utf_8", "encodings.utf_8_sig"),
    *("gettext", "inspect", "locale", "runpy", "shutil", "textwrap", "traceback", "zipimport"),
)
NOT_THE_AGENT = ("__main__", "_http")
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"


def files_that_the_agent_imports() -> list[Path]:
    ours = [found.name for found in pkgutil.walk_packages(perdure_worker.__path__, "perdure_worker.")]
    modules = ", ".join(name for name in (*ours, *LATE_IMPORTS) if not name.endswith(NOT_THE_AGENT))
    # In a process of its own, where this script's imports do not count. The agent speaks plain HTTP, and OpenSSL
    # would double the size.
    probe = (
        f"import sys; sys.modules['_ssl'] = sys.modules['_hashlib'] = None; import {modules};"
        "print(*filter(None, (getattr(module, '__file__', None) for module in sys.modules.values())), sep='\\n')"
    )
    return [Path(line) for line in subprocess.check_output([sys.executable, "-I", "-c", probe], text=True).splitlines()]


def copy_shared_libraries(binaries: list[Path], folder: Path) -> None:
    listing = subprocess.check_output(["ldd", *binaries], text=True)
    for name, path in set(re.findall(r"^\s+(\S+) => (/\S+)", listing, re.MULTILINE)):
        if not name.startswith("/"):
            shutil.copy(path, folder / name)
    shutil.copy(re.findall(r"(/\S+/ld-linux\S+)", listing)[0], folder / "ld.so")


def build(target: Path) -> None:
    standard, package = Path(sysconfig.get_path("stdlib")), Path(perdure_worker.__file__).parent
    library = target / "lib" / PYTHON
    (library / "lib-dynload").mkdir(parents=True)
    (target / "bin").mkdir()
    binaries = [Path(sys.executable).resolve()]
    shutil.copy(binaries[0], target / "bin" / "python")
    archive = target / "lib" / f"{PYTHON.replace('.', '')}.zip"
    with zipfile.ZipFile(archive, "w") as modules, tempfile.NamedTemporaryFile() as compiled:
        for file in sorted(set(files_that_the_agent_imports())):
            if file.suffix == ".so":
                binaries.append(file)
                shutil.copy(file, library / "lib-dynload")
            elif file.is_relative_to(standard) and "site-packages" not in file.parts:
                py_compile.compile(str(file), compiled.name, optimize=2, doraise=True)
                modules.write(compiled.name, file.relative_to(standard).with_suffix(".pyc"))
    # As source, because a python step imports the SDK from here with its image's own interpreter.
    shutil.copytree(package, library / package.name)
    compileall.compile_dir(
        library, quiet=1, force=True, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH
    )
    copy_shared_libraries(binaries, target / "lib")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
