"""Makes a cell's random numbers a function of the REPL's seed."""

import importlib.machinery
import random
import sys
from types import ModuleType
from typing import Any

# Stands in for the system's entropy wherever a generator is made without a seed.
_entropy = random.Random(0)
_seeds = [0]


def install() -> None:
    real_seed = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        real_seed(self, _entropy.getrandbits(128) if a is None else a, version)

    random.Random.seed = seed  # type: ignore[method-assign]
    random.seed = random._inst.seed
    sys.meta_path.insert(0, _NumpySeeder())


def seed_all(seed: int) -> None:
    _seeds[0] = seed
    random.seed(seed)
    _entropy.seed(seed + (1 << 128))


class _NumpySeeder:
    """Seeds NumPy when it is first used, since importing it beforehand would cost every REPL its memory."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        if name != "numpy.random":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_seed(module: ModuleType) -> None:
                load(module)
                module.seed(_seeds[0] % 2**32)
                module.bit_generator.randbits = _entropy.getrandbits

            spec.loader.exec_module = load_and_seed  # type: ignore[method-assign]
        return spec
