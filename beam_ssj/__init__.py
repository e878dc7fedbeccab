"""Similar sets and near-duplicate documents at any scale, on Apache Beam."""

import logging as _logging

import lazy_loader as _lazy_loader

from beam_ssj.version import __version__ as __version__

# Beam logs this when it is imported without its extra gcp. It concerns only BigQuery.
_logging.getLogger().addFilter(lambda record: not str(record.msg).startswith("apitools not found"))

# Loaded on first use: Beam takes a second to import, and logs before the command can quieten it.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
