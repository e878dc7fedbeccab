"""`python -m beam_ssj.main` and `beam-ssj`."""

import sys
from collections.abc import Sequence

from beam_ssj.cli.command import run_command


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command, and gives its exit status."""
    if arguments is None:
        return run_command(sys.argv[1:], owns_process=True)
    return run_command(arguments, owns_process=False)


if __name__ == "__main__":
    sys.exit(main())
