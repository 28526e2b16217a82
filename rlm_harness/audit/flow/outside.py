"""Names that the code did not define: inputs, the harness's functions, built-ins and star imports."""

import builtins
import sys

from rlm_harness.audit.flow import names
from rlm_harness.audit.flow import values as v
from rlm_harness.audit.flow.machine import Machine
from rlm_harness.audit.flow.values import External, Value

HARNESS = "<harness>"
_BUILTINS = {name: Value(refs=(External(f"builtins.{name}"),)) for name in vars(builtins)}
_BUILTINS["__builtins__"] = Value(refs=(External("builtins"),))
_BUILTINS["__name__"] = Value(v.TEXT)
_PRELOADED = ("re", "json", "math", "itertools", "collections", "functools", "asyncio", "os", "sys", "ast")
"""Modules that some harnesses import for the model."""


def free_name(m: Machine, name: str) -> Value:
    if name in names.MODEL_CALLS or name in names.SUBMITS:
        return Value(refs=(External(f"{HARNESS}.{name}"),))
    if name in _BUILTINS:
        return _BUILTINS[name]
    if name in _PRELOADED:
        return Value(refs=(External(name),))
    if name not in m.episode.variables and name not in names.TEXT_INPUTS and (module := _starred(m, name)):
        return Value(refs=(External(f"{module}.{name}"),))
    if name not in m.episode.variables and name not in names.TEXT_INPUTS and name != m.reach.undefined:
        m.trace.reads_unrecorded = True
    is_text = name in names.TEXT_INPUTS or isinstance(m.episode.variables.get(name), str)
    value = Value(v.QUESTION | v.TEXT) if is_text else v.opaque(Value(v.QUESTION))
    if not is_text:
        # It may as well be one of the harness's own tools.
        value = Value(value.flags, refs=(*value.refs, Tool))
    m.globals.names[name] = value
    return value


class Tool:
    """Stands for any function of another harness."""


def _starred(m: Machine, name: str) -> str | None:
    found = m.scope.find(names.STAR_IMPORTS)
    modules = [ref.name for ref in found.refs if type(ref) is External] if found else []
    # The auditor imports nothing for the code's sake, so it asks only modules that are loaded anyway.
    for module in modules:
        if module.partition(".")[0] in names.STANDARD_LIBRARY and hasattr(sys.modules.get(module), name):
            return module
    unknown = [module for module in modules if module.partition(".")[0] not in names.STANDARD_LIBRARY]
    return unknown[-1] if unknown and name != "context" else None
