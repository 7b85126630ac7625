"""The `ticnn` command, and `python -m ticnn`."""

from ticnn.clashes import prefer_own_packages


def main() -> None:
    prefer_own_packages()
    from service.cli.main import main as run

    run()


if __name__ == "__main__":
    main()
