"""Similar sets and near-duplicate documents at any scale, on Apache Beam."""

import lazy_loader as _lazy_loader

from beam_ssj.version import __version__ as __version__

# Loaded on first use: Beam takes a second to import, and logs before the command can quieten it.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
