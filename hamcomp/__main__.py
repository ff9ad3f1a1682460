"""The entry point of the `hamcomp` command."""

from hamcomp.runtime.signals import exit_quietly_on_sigint


def main() -> None:
    exit_quietly_on_sigint()
    from hamcomp.cli import main as run_command_line

    run_command_line()


if __name__ == "__main__":
    main()
