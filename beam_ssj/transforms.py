"""The transforms, and all else that `beam_ssj` exports."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from beam_ssj import *  # noqa: F403
else:
    from beam_ssj import __all__, __dir__, __getattr__  # noqa: F401
