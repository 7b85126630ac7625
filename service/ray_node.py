"""`python -m service.ray_node`: `ray start`, for a node that talks only to its cluster."""

import argparse
import sys

from ticnn.standalone import start_ray_node
from ticnn.types.errors import TicnnError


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
        start_ray_node(given.node_ip_address, others, parser.prog)
    except TicnnError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
