"""Versions of code: hashes of what a module or function can reach, so that none is ever raised by hand."""

import ast
import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from audit_pipeline.storage.files import code_version, sha256_bytes, sha256_json

_PACKAGE = "audit_pipeline"
_WIRING = ("assets", "expectations")
"""Each of their modules serves a whole stage, so only the names in it that are used count."""

_IMPORT = re.compile(rf"^ *from ({_PACKAGE}[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_QUOTED = re.compile(r'"([\w./*{}-]+)"')


@cache
def module_version(*modules: str) -> str:
    """Covers these modules, all that they import from adaudit, and the files that they name."""
    return _version({path for module in modules for path in _reachable(module)})


def function_version(function: Callable[..., Any], skipping: str = "") -> str:
    """Covers the function's own statement, and of its module only what that statement names, but for `skipping`."""
    statements: set[ast.stmt] = set()
    paths: set[Path] = set()

    def follow(module: str, name: str | None) -> None:
        if name is None or not _is_wiring(module):
            paths.update(_reachable(module))
        elif isinstance(found := _names(module).get(name), tuple):
            follow(*found)
        elif found:
            visit(module, found)

    def visit(module: str, statement: ast.stmt) -> None:
        if statement not in statements:
            statements.add(statement)
            named_files, mentions = _mentions(module, statement)
            paths.update(named_files)
            for mention in mentions - {(module, skipping)}:
                follow(*mention)

    line, home = function.__code__.co_firstlineno, function.__module__
    outermost = _holding(line, _statements(home))
    if isinstance(outermost, ast.FunctionDef) and "<locals>" in function.__qualname__:
        # Of a factory, the other functions that it defines do not count.
        for statement in outermost.body:
            if statement is _holding(line, outermost.body) or not isinstance(statement, ast.FunctionDef):
                visit(home, statement)
    else:
        visit(home, outermost)
    return sha256_json([sorted(map(_statement_hash, statements)), _version(paths)])[:12]


def _holding(line: int, statements: list[ast.stmt]) -> ast.stmt:
    return next(statement for statement in statements if line <= (statement.end_lineno or 0))


@cache
def _mentions(module: str, statement: ast.stmt) -> tuple[list[Path], set[tuple[str, str | None]]]:
    """The files that a statement names, and each name that it uses, with the module to look for it in."""
    nodes, names = list(ast.walk(statement)), _names(module)
    attributes = {node.value: node.attr for node in nodes if isinstance(node, ast.Attribute)}
    mentions: set[tuple[str, str | None]] = set()
    for node in nodes:
        if isinstance(node, ast.Name) and (found := names.get(node.id)):
            if isinstance(found, tuple) and found[1] is None:
                mentions.add((found[0], attributes.get(node)))
            else:
                mentions.add((module, node.id))
    return list(_named_files(_path(module), _source(module, statement))), mentions


def _version(paths: set[Path]) -> str:
    return sha256_json(sorted(map(_file_version, paths)))[:12]


@cache
def _file_version(path: Path) -> str:
    return code_version(path)


@cache
def _statement_hash(statement: ast.stmt) -> str:
    return sha256_bytes(ast.unparse(statement).encode())


@cache
def _reachable(module: str) -> frozenset[Path]:
    seen, waiting = {module}, [module]
    while waiting:
        new = _imports(waiting.pop()) - seen
        seen |= new
        waiting += new
    return frozenset(path for name in seen for path in _own_files(name))


@cache
def _imports(module: str) -> set[str]:
    found = _IMPORT.findall(_text(module))
    return {_imported(origin, name)[0] for origin, names in found for name in re.findall(r"\w+", names)}


@cache
def _imported(origin: str, name: str) -> tuple[str, str | None]:
    """The module that an import gives, and the name in it, unless it gives the module itself."""
    # Where file names ignore case, the constant KINDS would pass for a module kinds.py.
    is_module = name.islower() and _path(origin).name == "__init__.py" and _path(f"{origin}.{name}").exists()
    return (f"{origin}.{name}", None) if is_module else (origin, name)


@cache
def _own_files(module: str) -> list[Path]:
    return [_path(module), *_named_files(_path(module), _text(module))]


def _named_files(module: Path, source: str) -> Iterator[Path]:
    """Data files by name, folders of data near the module, and for a name with a blank in it, all that fit."""
    for quoted in set(_QUOTED.findall(source)):
        name = quoted.rpartition("/")[2]
        if "{" in name and name.endswith(".sql"):
            yield from module.parent.rglob(re.sub(r"{.*}", "*", name))
        for path in _data_files().get(name, ()):
            if path.is_file() or module.is_relative_to(path.parent) or path.parent.parent == module.parent:
                yield path


@cache
def _data_files() -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in _path(_PACKAGE).parent.rglob("*"):
        is_code = path.suffix in (".py", ".pyc") or path.name == "sql" or (path / "__init__.py").exists()
        if not is_code:
            found.setdefault(path.name, []).append(path)
    return found


@cache
def _names(module: str) -> dict[str, ast.stmt | tuple[str, str | None]]:
    """What binds each name at the top of a module: a statement, or an import from adaudit."""
    names: dict[str, ast.stmt | tuple[str, str | None]] = {}
    for statement in _statements(module):
        if isinstance(statement, ast.ImportFrom) and (origin := statement.module or "").startswith(_PACKAGE):
            names |= {alias.asname or alias.name: _imported(origin, alias.name) for alias in statement.names}
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names[statement.name] = statement
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            bound = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            names |= {node.id: statement for node in bound if isinstance(node.ctx, ast.Store) and node.id not in names}
    return names


@cache
def _statements(module: str) -> list[ast.stmt]:
    return ast.parse(_text(module)).body


def _source(module: str, statement: ast.stmt) -> str:
    return "\n".join(_text(module).splitlines()[statement.lineno - 1 : statement.end_lineno])


@cache
def _text(module: str) -> str:
    return _path(module).read_text("utf-8")


def _is_wiring(module: str) -> bool:
    return not set(module.split(".")[1:2]).isdisjoint(_WIRING)


@cache
def _path(module: str) -> Path:
    names, depth = module.split("."), 2 if _is_wiring(module) else 1
    path = Path(str(files(".".join(names[:depth])))).joinpath(*names[depth:])
    return path / "__init__.py" if (path / "__init__.py").exists() else path.with_suffix(".py")
