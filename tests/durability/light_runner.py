"""Stands in for pytest where a test is about HIVE's records: it starts in a twentieth of the time."""

import os
import sys


def cases(path):
    """Each test's name, and what it raised."""
    names = {}
    try:
        with open(path) as file:  # noqa: PTH123
            exec(compile(file.read(), path, "exec"), names)
    except Exception as error:
        yield "collection", error
    for name in (name for name in names if name.startswith("test")):
        try:
            names[name]()
        except Exception as error:
            yield name, error
        else:
            yield name, None


if __name__ == "__main__":
    sys.path.insert(0, "")
    report = ""
    for path in sys.argv[1:]:
        for name, error in cases(path):
            failure = f'<failure message="{type(error).__name__}"/>' if error else ""
            report += (
                f'<testcase classname="{path[:-3].replace("/", ".")}" name="{name}">{failure}</testcase>'
            )
    with open(os.environ["REPORT"], "w") as file:  # noqa: PTH123
        file.write(f"<testsuite>{report}</testsuite>")
