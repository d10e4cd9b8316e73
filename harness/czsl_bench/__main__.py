"""The program as a process of its own."""

from czsl_bench.cli.main import main
from czsl_bench.utils.process import configure_process


def start() -> None:
    configure_process()
    main()


if __name__ == "__main__":
    start()
