"""`python -m benchmarks`"""

from czsl_bench.utils.process import configure_process


def start_benchmarks() -> None:
    configure_process()
    from benchmarks.cli import main  # It imports torch, which must follow `configure_process`.

    main()


if __name__ == "__main__":
    start_benchmarks()
