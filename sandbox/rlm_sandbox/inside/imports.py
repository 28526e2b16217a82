"""Records the model's imports and, under an allowlist, decides them."""

import builtins
import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from types import FrameType, ModuleType
from typing import Any

from rlm_sandbox.inside import places
from rlm_sandbox.inside.recorder import Recorder

_import_module = importlib.import_module
_METADATA = ("__all__", "__doc__", "__version__")
# Modules that import whatever their caller names.
_LOADERS = ("pkgutil", "concurrent.futures.thread", "threading")


class Allowlist:
    """Hands out views of modules, which leave out private names and the modules that they themselves imported."""

    def __init__(self, names: Sequence[str], stand_ins: dict[str, dict[str, Any]]) -> None:
        self._names = sorted(names)
        self._stand_ins = stand_ins
        self._views: dict[str, ModuleType] = {}

    def allows(self, name: str) -> bool:
        return any(name == entry or _is_public_part(name, entry) for entry in self._names)

    def _reaches(self, name: str) -> bool:
        return self.allows(name) or any(entry.startswith(name + ".") for entry in self._names)

    def refusal(self, name: str) -> ImportError:
        allowed = ", ".join(self._names) or "none"
        return ImportError(f"{name} cannot be imported under this policy. Allowed modules: {allowed}.", name=name)

    def view(self, module: ModuleType, name: str) -> ModuleType:
        if name not in self._views:
            view = self._views[name] = ModuleType(name)
            if self.allows(name):
                contents = vars(module).items()
                vars(view).update(
                    (key, value) for key, value in contents if self._shows(key) and not isinstance(value, ModuleType)
                )
                vars(view).update(self._stand_ins.get(name, {}))
            vars(view)["__getattr__"] = lambda key: self._late(module, name, str.__str__(key))
        return self._views[name]

    def _shows(self, key: str) -> bool:
        return not key.startswith("_") or key in _METADATA

    def _late(self, module: ModuleType, name: str, key: str) -> Any:
        """Submodules, and whatever a module defines on first use."""
        if key in self._stand_ins.get(name, ()):
            return self._stand_ins[name][key]
        if self._shows(key) or self._reaches(f"{name}.{key}"):
            value = getattr(module, key)
            if isinstance(value, ModuleType):
                for known_as in (f"{name}.{key}", value.__name__):
                    if self._reaches(known_as) and sys.modules.get(known_as) is value:
                        return self.view(value, known_as)
            elif self.allows(name):
                return value
        raise AttributeError(f"{name}.{key} is not available under this policy")


def _is_public_part(name: str, package: str) -> bool:
    return name.startswith(package + ".") and "._" not in name[len(package) :]


class Importer:
    def __init__(self, recorder: Recorder, theirs: ModuleType, allowlist: Allowlist | None) -> None:
        self._recorder = recorder
        self._theirs = theirs
        self._allowlist = allowlist

    def install(self) -> None:
        def __import__(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            frame = sys._getframe(1)
            if self._is_internal(frame, name, globals, locals, fromlist):
                builtins.__import__(name)
                return None
            if level:
                raise ImportError("attempted relative import with no known parent package")
            return self._import(frame, str.__str__(name), [str.__str__(item) for item in fromlist or ()])

        def import_module(name: str, package: str | None = None) -> Any:
            frame = sys._getframe(1)
            if frame.f_globals.get("__name__") not in _LOADERS and not places.is_model_file(frame.f_code.co_filename):
                return _import_module(name, package)
            if name.startswith("."):
                name = importlib.util.resolve_name(name, package)
            return self._import(frame, name, ["__doc__"])

        vars(self._theirs)["__import__"] = __import__
        vars(importlib).update(import_module=import_module, __import__=__import__)

    def _is_internal(self, frame: FrameType, name: str, outer: Any, inner: Any, fromlist: Any) -> bool:
        """C code imports through its caller's built-ins, as `time.strptime` does, and ignores what comes back."""
        return (
            type(fromlist) is list
            and not fromlist
            and outer is inner is frame.f_globals
            and "__import__" not in frame.f_code.co_names
            and (name.partition(".")[0] in sys.stdlib_module_names or name.partition(".")[0] in sys.modules)
        )

    def _import(self, frame: FrameType, name: str, fromlist: list[str]) -> Any:
        site, allowlist = self._recorder.site(frame), self._allowlist
        wanted = [name]
        if allowlist and not allowlist.allows(name):
            wanted = [f"{name}.{item}" for item in fromlist]
            if not wanted or not all(map(allowlist.allows, wanted)):
                self._recorder.imported(site, name, "refused")
                raise allowlist.refusal(name)
        module = self._recording(site, wanted, lambda: builtins.__import__(name, None, None, fromlist))
        if module is builtins:
            return self._theirs
        if allowlist is None:
            return module
        view = allowlist.view(module, name if fromlist else name.partition(".")[0])
        for item in fromlist:
            # Left to itself, `from a import b` would fall back on sys.modules.
            if item != "*" and not hasattr(view, item):
                raise ImportError(f"cannot import name {item!r} from {name!r}", name=name)
        return view

    def _recording(self, site: places.Site, names: list[str], load: Callable[[], Any]) -> Any:
        result = "failed"
        try:
            module = load()
            result = "imported"
            return module
        finally:
            for name in names:
                self._recorder.imported(site, name, result)
