"""Builds the portable runtime that lets the agent run in any image: `python bundle.py FOLDER`.

It holds this interpreter, the part of the standard library that the agent imports, their shared libraries, and the
loader. Started through that loader, it needs nothing from the image around it, not even a libc.
"""

import compileall
import pkgutil
import py_compile
import re
import shutil
import struct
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
    *(
        "concurrent.futures.thread",
        "gettext",
        "hashlib",
        "inspect",
        "locale",
        "resource",
        "runpy",
        "shutil",
        "ssl",
        "textwrap",
        "traceback",
        "zipimport",
    ),
)
NOT_THE_AGENT = re.compile(r"\.(__main__$|testing$|_registry|_kinds\.(?!python$|serving$))")
PYTHON = f"python{sys.version_info.major}.{sys.version_info.minor}"


def files_that_the_agent_imports() -> list[Path]:
    ours = [found.name for found in pkgutil.walk_packages(perdure_worker.__path__, "perdure_worker.")]
    modules = ", ".join(name for name in (*ours, *LATE_IMPORTS) if not NOT_THE_AGENT.search(name))
    # In a process of its own, where this script's imports do not count.
    probe = (
        f"import sys, {modules};"
        "print(*filter(None, (getattr(module, '__file__', None) for module in sys.modules.values())), sep='\\n')"
    )
    return [Path(line) for line in subprocess.check_output([sys.executable, "-I", "-c", probe], text=True).splitlines()]


def shared_libraries(binaries: list[Path]) -> dict[str, str]:
    listing = subprocess.check_output(["ldd", *binaries], text=True)
    named = re.findall(r"^\s+([^/\s]\S*) => (/\S+)", listing, re.MULTILINE)
    return {**dict(named), "ld.so": re.findall(r"(/\S+/ld-linux\S+)", listing)[0]}


def copy_stripped(binary: Path | str, target: Path) -> None:
    """Only the segments of a 64-bit ELF file are ever loaded. What follows them is for debuggers, and most of it."""
    content = bytearray(Path(binary).read_bytes())
    table, entry, count = struct.unpack_from("=32xQ14xHH", content)
    segments = (struct.unpack_from("=8xQ16xQ", content, table + entry * number) for number in range(count))
    del content[max(offset + size for offset, size in segments) :]
    content[40:48], content[60:64] = bytes(8), bytes(4)  # Where the header points to the sections.
    target.write_bytes(content)
    target.chmod(0o755)


def build(target: Path) -> None:
    standard, package = Path(sysconfig.get_path("stdlib")), Path(perdure_worker.__file__).parent
    library = target / "lib" / PYTHON
    (library / "lib-dynload").mkdir(parents=True)
    (target / "bin").mkdir()
    binaries = [Path(sys.executable).resolve()]
    copy_stripped(binaries[0], target / "bin" / "python")
    archive = target / "lib" / f"{PYTHON.replace('.', '')}.zip"
    with zipfile.ZipFile(archive, "w") as modules, tempfile.NamedTemporaryFile() as compiled:
        for file in sorted(set(files_that_the_agent_imports())):
            if file.suffix == ".so":
                binaries.append(file)
                copy_stripped(file, library / "lib-dynload" / file.name)
            elif file.is_relative_to(standard) and "site-packages" not in file.parts:
                py_compile.compile(str(file), compiled.name, optimize=2, doraise=True)
                modules.write(compiled.name, file.relative_to(standard).with_suffix(".pyc"))
    # As source, because a python step imports the SDK from here with its image's own interpreter.
    shutil.copytree(package, library / package.name)
    compileall.compile_dir(
        library, quiet=1, force=True, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH
    )
    for name, path in shared_libraries(binaries).items():
        copy_stripped(path, target / "lib" / name)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
