"""The fork server's entry point. It is run as a script, with no site folders and a clean environment."""

import contextlib
import ctypes
import os
import sys

_QUERY, _ADDR_NO_RANDOMIZE = 0xFFFFFFFF, 0x0040000


def _fix_addresses() -> None:
    """The hashes of None, of types and of built-in functions are addresses, and they decide the order of sets."""
    if sys.platform == "linux":
        personality = ctypes.CDLL(None).personality
        current = personality(ctypes.c_ulong(_QUERY))
        if current >= 0 and not current & _ADDR_NO_RANDOMIZE and os.environ.pop("RESTARTED", None) is None:
            personality(current | _ADDR_NO_RANDOMIZE)
            with contextlib.suppress(OSError):
                os.execve(sys.executable, sys.orig_argv, {**os.environ, "RESTARTED": "1"})


def _main() -> None:
    _fix_addresses()
    import json

    settings = json.loads(sys.argv.pop())
    for name in ("RESTARTED", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME"):
        os.environ.pop(name, None)
    # A bare package, since the real one would load the host's half too.
    package = sys.modules["rlm_sandbox"] = type(sys)("rlm_sandbox")
    package.__path__ = [os.path.dirname(os.path.dirname(__file__))]
    sys.path.append(settings["guard"])
    from rlm_sandbox.inside.server import Server

    sys.path[-1:] = settings["site"]
    sys.dont_write_bytecode = True
    sys.argv[:] = sys.orig_argv[:] = [""]
    Server(settings).serve()


if __name__ == "__main__":
    _main()
