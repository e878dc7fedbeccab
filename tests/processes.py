"""What a command has left running, and which ports it has opened."""

import contextlib
import ipaddress
import time

import psutil


def survivors(temporary_folder, seconds=0):
    """The command lines of the processes that inherited this TMPDIR and outlive a wait.

    A process group would miss those that left it, and count the dead that await their reaping.
    """
    deadline = time.monotonic() + seconds
    while True:
        found = [
            process.info["cmdline"]
            for process in psutil.process_iter(["environ", "cmdline"])
            if (process.info["environ"] or {}).get("TMPDIR") == str(temporary_folder)
        ]
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.05)


def listening_addresses(process):
    """The addresses and ports on which a process or any of its descendants listens."""
    found = set()
    with contextlib.suppress(psutil.NoSuchProcess):
        for each in process, *process.children(recursive=True):
            for connection in each.net_connections("tcp"):
                if connection.status == psutil.CONN_LISTEN:
                    address = ipaddress.ip_address(connection.laddr.ip)
                    found.add(
                        (getattr(address, "ipv4_mapped", None) or address, connection.laddr.port)
                    )
    return found


def open_to_the_network(addresses):
    return sorted(f"{address}:{port}" for address, port in addresses if not address.is_loopback)
