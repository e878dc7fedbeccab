"""A worker process of a local run. It ends with its standard input, and so with its parent."""

import json
import os
import sys
import threading


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Beam takes a second to load, and the parent may end meanwhile.
    from apache_beam.runners.worker import sdk_worker_main

    from beam_ssj.runners.internals.local import coder  # noqa: F401  (it registers itself)
    from beam_ssj.runners.store import Store, open_stores

    name, folder, shared_folder, collections = json.loads(sys.argv[1])
    open_stores[name] = store = Store(folder, allowance=0, name=name)
    store.shared_folder = shared_folder
    for number in collections:
        store.add_collection(number)
    sdk_worker_main.main([])


if __name__ == "__main__":
    main()
