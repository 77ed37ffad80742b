"""The `hive` command."""


def main() -> None:
    from hive.cli.root import cli

    cli(prog_name="hive")
