import gc
import zlib

import hypothesis
import pytest
import torch

pytest.register_assert_rewrite("support")

# Importing and tracing make many lasting objects, which the default would scan again and again.
gc.set_threshold(50_000)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "inductor(vectors=False): compiles with Inductor, which takes seconds"
    )


def pytest_collection_finish():
    gc.freeze()  # What has been imported by now stays, so no later collection need scan it.


@pytest.fixture(autouse=True)
def _scalar_loops(request):
    """Vector code is slow to compile, and matters only where Inductor fuses our own formulas."""
    marker = request.node.get_closest_marker("inductor")
    if marker and not marker.kwargs.get("vectors"):
        from torch._inductor import config

        with config.patch({"cpp.simdlen": 1}):
            yield
    else:
        yield


@pytest.fixture(autouse=True)
def _seed(request):
    """Each test has its own inputs, whichever tests ran before it."""
    torch.default_generator.manual_seed(zlib.crc32(request.node.name.encode()))
