"""Builds the portable runtime that lets the agent run in any image: `python bundle.py FOLDER TLS_FOLDER`.

It holds this interpreter, the part of the standard library that the agent imports, their shared libraries, and the
loader. Started through that loader, it needs nothing from the image around it, not even a libc. OpenSSL
would double its size, so that goes into a second folder, which is laid over the first when the API has TLS.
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
    *("gettext", "inspect", "locale", "runpy", "shutil", "ssl", "textwrap", "traceback", "zipimport"),
)
NOT_THE_AGENT = ("__main__", "_http")
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"


def files_that_the_agent_imports() -> list[Path]:
    ours = [found.name for found in pkgutil.walk_packages(perdure_worker.__path__, "perdure_worker.")]
    modules = ", ".join(name for name in (*ours, *LATE_IMPORTS) if not name.endswith(NOT_THE_AGENT))
    # In a process of its own, where this script's imports do not count.
    probe = (
        f"import sys; sys.modules['_hashlib'] = None; import {modules};"
        "print(*filter(None, (getattr(module, '__file__', None) for module in sys.modules.values())), sep='\\n')"
    )
    return [Path(line) for line in subprocess.check_output([sys.executable, "-I", "-c", probe], text=True).splitlines()]


def shared_libraries(binaries: list[Path]) -> dict[str, str]:
    listing = subprocess.check_output(["ldd", *binaries], text=True)
    named = re.findall(r"^\s+([^/\s]\S*) => (/\S+)", listing, re.MULTILINE)
    return {**dict(named), "ld.so": re.findall(r"(/\S+/ld-linux\S+)", listing)[0]}


def build(target: Path, for_tls: Path) -> None:
    standard, package = Path(sysconfig.get_path("stdlib")), Path(perdure_worker.__file__).parent
    library = target / "lib" / PYTHON
    for root in (target, for_tls):
        (root / "lib" / PYTHON / "lib-dynload").mkdir(parents=True)
    (target / "bin").mkdir()
    binaries = [Path(sys.executable).resolve()]
    openssl: list[Path] = []
    shutil.copy(binaries[0], target / "bin" / "python")
    archive = target / "lib" / f"{PYTHON.replace('.', '')}.zip"
    with zipfile.ZipFile(archive, "w") as modules, tempfile.NamedTemporaryFile() as compiled:
        for file in sorted(set(files_that_the_agent_imports())):
            if file.name.startswith("_ssl."):
                openssl.append(file)
                shutil.copy(file, for_tls / "lib" / PYTHON / "lib-dynload")
            elif file.suffix == ".so":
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
    plain = shared_libraries(binaries)
    for name, path in shared_libraries([*binaries, *openssl]).items():
        shutil.copy(path, (target if name in plain else for_tls) / "lib" / name)


if __name__ == "__main__":
    build(*map(Path, sys.argv[1:]))
