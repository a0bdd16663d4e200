"""An entrant's own source files, and a hash of what they say.

They are the modules that define it and all that those import, apart from faceland-bench itself
and from libraries installed in the environment.
"""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from site import getsitepackages, getusersitepackages
from types import CodeType

import faceland_bench
from faceland_bench.entrants.interface import Entrant
from faceland_bench.files import short_hash

LIBRARY_FOLDERS = [
    Path(folder).resolve()
    for folder in (
        *getsitepackages(),
        getusersitepackages(),
        sysconfig.get_path("stdlib"),
        *faceland_bench.__path__,
    )
]


def is_library(path: Path) -> bool:
    return any(path.resolve().is_relative_to(folder) for folder in LIBRARY_FOLDERS)


def _classes(kind: type[Entrant]) -> list[type]:
    """The entrant and its bases, without faceland-bench's own."""
    bases = (base for base in kind.__mro__ if issubclass(base, Entrant))
    return [base for base in bases if not base.__module__.startswith("faceland_bench.")]


def _file_of(module: str) -> Path | None:
    """Found without running any of the module's code."""
    if name := getattr(sys.modules.get(module), "__file__", None):
        return Path(name) if name.endswith(".py") else None
    top, *rest = module.split(".")
    spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
    if spec is None:
        return None
    stems = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
    choices = [path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py"))]
    if not stems and not rest and spec.origin:
        choices.append(Path(spec.origin))
    return next((path for path in choices if path.suffix == ".py" and path.is_file()), None)


@lru_cache(512)
def _parsed(source: bytes) -> tuple[list[str], bytes]:
    """The names that a source imports, and its text without comments, docstrings and layout."""
    try:
        tree = ast.parse(source)
    except SyntaxError, ValueError:  # importing it will say what is wrong
        return [], source
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (f"{node.module}." if node.module else "")
            imported += [base + alias.name for alias in node.names]
        elif isinstance(body := getattr(node, "body", None), list):
            body[:] = [line for line in body if not _is_docstring(line)]
    return imported, ast.unparse(tree).encode()


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imports(module: str, path: Path) -> Iterator[str]:
    """The modules that one may import, with the packages above them."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for name in (module, *_parsed(path.read_bytes())[0]):
        if name.startswith(".") and len(name) - len(name.lstrip(".")) > len(package.split(".")):
            continue
        if package or not name.startswith("."):
            parts = resolve_name(name, package).split(".")
            yield from (".".join(parts[:length]) for length in range(1, len(parts) + 1))


def source_files(kind: type[Entrant]) -> dict[str, Path]:
    """The entrant's modules by name."""
    waiting = [base.__module__ for base in _classes(kind)]
    packages = {module.partition(".")[0] for module in waiting}
    found: dict[str, Path] = {}
    tried = set()
    while waiting:
        if (module := waiting.pop()) in tried:
            continue
        tried.add(module)
        path = _file_of(module)
        if (
            path
            and path.is_file()
            and (module.partition(".")[0] in packages or not is_library(path))
        ):
            found[module] = path
            waiting += _imports(module, path)
    return dict(sorted(found.items()))


def code_hash(kind: type[Entrant]) -> str:
    modules = source_files(kind)
    parts = [_parsed(path.read_bytes())[1] + b"\0" for path in modules.values()]
    for base in _classes(kind):
        if base.__module__ not in modules:  # typed into a notebook, so only its bytecode exists
            codes = [item.__code__ for item in vars(base).values() if hasattr(item, "__code__")]
            parts += [part for code in codes for part in _bytecode(code)]
    return short_hash(parts, 24)


def _bytecode(code: CodeType) -> Iterator[bytes]:
    yield code.co_code + repr(code.co_names).encode()
    for constant in code.co_consts:
        yield from (
            _bytecode(constant) if isinstance(constant, CodeType) else [repr(constant).encode()]
        )
