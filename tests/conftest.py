import os
from pathlib import Path

import pytest

os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")


@pytest.fixture(scope="session")
def shared():
    """The folder of real LongCoT data, labelled episodes and sample logs, which the repository does not hold."""
    folder = Path(os.environ.get("RLM_HARNESS_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "longcot").is_dir():
        pytest.skip("the reference data is absent; set RLM_HARNESS_SHARED to its folder")
    return folder
