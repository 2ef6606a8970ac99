import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)  # test graphs are tiny, and the test processes share the cores


@pytest.fixture(scope="session")
def data_folder():
    """The folder of real data sets: `EDGEWISE_DATA`, or `shared/data` beside the checkout."""
    folder = Path(os.environ.get("EDGEWISE_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("no folder of real data sets")
    return folder
