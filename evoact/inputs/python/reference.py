"""Load an object from the user's Python file, named as `file.py:name`."""

import importlib
import re
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evoact.errors import InputError, suggest
from evoact.inputs.paths import expanded
from evoact.inputs.python import sources
from evoact.inputs.python.sources import Sources, gather, is_library, read_source

_REFERENCE = re.compile(r"(.+\.py)(?:\s*::?\s*([^:/\\]*))?", re.IGNORECASE)


@dataclass(frozen=True)
class FileObject:
    """A name in a file. It holds the text of that file and of the user's modules that it uses."""

    file: str
    module: str
    name: str
    sources: Sources

    def load(self) -> Any:
        """The object. The file runs once in each process, and its `__main__` block does not."""
        self.sources.activate()
        try:
            module = importlib.import_module(self.module)
        except SystemExit as error:
            raise InputError(
                f"{self.file} exits when it is imported. Move the code that runs it as a script"
                f' under `if __name__ == "__main__":`.\n{_user_traceback(error)}'
            ) from None
        except Exception as error:
            raise InputError(f"{self.file} failed to import.\n{_user_traceback(error)}") from None
        found: Any = module
        for part in self.name.split("."):
            if not hasattr(found, part):
                names = [
                    key
                    for key, value in vars(module).items()
                    if callable(value) and getattr(value, "__module__", None) == self.module
                ]
                problem = f"has no {self.name!r}" if self.name else "needs a name: file.py:name"
                raise InputError(f"{self.file} {problem}.{suggest(self.name, names)}")
            found = getattr(found, part)
        return found


def is_reference(text: str) -> bool:
    """Whether the text names a Python file, with or without `:name`."""
    return _REFERENCE.fullmatch(text.strip()) is not None


def load_object(reference: str) -> Any:
    """The object that `file.py:name` names. The file may import the files beside it."""
    return read_object(reference).load()


def read_object(reference: str) -> FileObject:
    """Take a snapshot of `file.py:name`, without running it."""
    match = _REFERENCE.fullmatch(reference.strip())
    if match is None:
        raise InputError(f"{reference!r} does not name a Python object. Write file.py:name.")
    file, name = match[1], match[2] or ""
    path = expanded(file).resolve()
    if not path.is_file():
        near = [other.name for other in sorted(path.parent.glob("*.py"))]
        raise InputError(f"{file}: no such file.{suggest(path.name, near)}")
    root, module = _module_name(path)
    folders = list(dict.fromkeys([path.parent, root, Path.cwd()]))
    try:
        return FileObject(file, module, name, gather((), folders, read_source(module, path)))
    except (OSError, SyntaxError, UnicodeError) as error:
        raise InputError(f"{file}, or a file that it imports, cannot be read: {error}") from None


def _module_name(path: Path) -> tuple[Path, str]:
    """The folder to import the file from, and its name there, so that relative imports work."""
    root, parts = path.parent, [] if path.stem == "__init__" else [re.sub(r"\W", "_", path.stem)]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    name = ".".join(parts)
    taken = name in ("", "__main__") or is_library(name)
    return (path.parent, f"user_{parts[-1] if parts else 'package'}") if taken else (root, name)


def _user_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    ours = (__file__, sources.__file__, importlib.__file__, "<frozen importlib")
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()
