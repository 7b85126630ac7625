"""`python -m service.ray_node`: `ray start`, for a node that talks only to its cluster."""

import argparse
import sys

from indexer.ingest.ray.address import ClusterError, check_installed


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m service.ray_node",
        description="Start a Ray node without usage reports, dashboard or probes of outside "
        "addresses. Other arguments go to `ray start`, such as --head or --address HOST:PORT.",
        allow_abbrev=False,
    )
    parser.add_argument("--node-ip-address", required=True, help="By which the others reach it.")
    given, others = parser.parse_known_args()
    try:
        check_installed()
    except ClusterError as error:
        sys.exit(f"Error: {error}")
    from ray.scripts.scripts import start

    from indexer.ingest.ray.confinement import confined

    with confined(given.node_ip_address):
        start(["--node-ip-address", given.node_ip_address, *others], parser.prog)


if __name__ == "__main__":
    main()
