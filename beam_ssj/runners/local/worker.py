"""A worker process of a local run. It ends with its standard input, and so with its parent."""

import argparse
import json
import os
import sys
import threading

from beam_ssj.runners.light_import import import_beam_lightly
from beam_ssj.runners.process import tune_process


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    parser = argparse.ArgumentParser()
    parser.add_argument("store", type=json.loads, help="its folder, name and descriptors")
    parser.add_argument("--tune_for", type=int, help="a budget, if only our own steps will run")
    arguments = parser.parse_args()
    if arguments.tune_for:
        tune_process(arguments.tune_for)
        import_beam_lightly()

    from apache_beam.runners.worker import sdk_worker_main

    from beam_ssj.runners.local import coder, store  # noqa: F401  (the coder registers itself)

    folder, name, descriptors = arguments.store
    store.open_stores[name] = store.Store(folder, 0, name)
    store.open_stores[name].adopt(descriptors)
    sdk_worker_main.main([])


if __name__ == "__main__":
    main()
