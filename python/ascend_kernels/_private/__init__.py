"""Every private name of PyTorch's that the package uses.

Any release may rename one. So none is needed to import the package or for a plain call: a name
either has a slower stand-in, or fails, clearly, only when its feature is used.
"""

# ruff: noqa: F403
from .checkpoints import *
from .compilers import *
from .dispatcher import *
from .dtensor import *
from .guards import *
from .modes import *
from .modules import *
from .products import *
from .tracers import *
from .transforms import *
