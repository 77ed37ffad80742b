"""Five small ideas, each with two examples, built with any model and then judged on other inputs.

python benchmarks/small_ideas.py [NAME ...] -- --model NAME --base-url URL
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

# name -> (the idea as a user would write it, [(a Python expression or a command's argument, its value)])
IDEAS = {
    "slugify": (
        """A Python function slugify(text) that turns a title into a URL slug: lower case, with words joined by
single hyphens and punctuation removed.
>>> slugify("Hello, World!")
'hello-world'
>>> slugify("  Many   spaces here ")
'many-spaces-here'""",
        [
            ("slugify('Python 3 Rocks')", "python-3-rocks"),
            ("slugify('What? No way!')", "what-no-way"),
            ("slugify('one')", "one"),
            ("slugify('')", ""),
            ("slugify('Salt & Pepper')", "salt-pepper"),
        ],
    ),
    "roman": (
        """A Python function roman_to_int(numeral) that converts a Roman numeral to an integer.
>>> roman_to_int("XIV")
14
>>> roman_to_int("MCMXCIV")
1994""",
        [
            ("roman_to_int('I')", 1),
            ("roman_to_int('IX')", 9),
            ("roman_to_int('LVIII')", 58),
            ("roman_to_int('CDXLIV')", 444),
            ("roman_to_int('MMMCMXCIX')", 3999),
        ],
    ),
    "words": (
        """A Python function most_common_words(text, n) that returns the n most common words of a text with
their counts, most common first, ignoring case.
>>> most_common_words("the cat and the hat and the bat", 2)
[('the', 3), ('and', 2)]
>>> most_common_words("Go go GO stop", 1)
[('go', 3)]""",
        [
            ("most_common_words('b a b c b a', 3)", [("b", 3), ("a", 2), ("c", 1)]),
            ("most_common_words('x X y', 5)", [("x", 2), ("y", 1)]),
            ("most_common_words('', 2)", []),
            ("most_common_words('a b', 0)", []),
        ],
    ),
    "intervals": (
        """A Python function merge_intervals(intervals) that merges overlapping intervals and returns them sorted.
>>> merge_intervals([[1, 3], [2, 6], [8, 10]])
[[1, 6], [8, 10]]
>>> merge_intervals([[5, 7], [1, 2], [2, 4]])
[[1, 4], [5, 7]]""",
        [
            ("merge_intervals([])", []),
            ("merge_intervals([[1, 10], [2, 3]])", [[1, 10]]),
            ("merge_intervals([[4, 5]])", [[4, 5]]),
            ("merge_intervals([[6, 8], [1, 9], [2, 4], [11, 12]])", [[1, 9], [11, 12]]),
        ],
    ),
    "celsius": (
        """A command c2f.py that takes a temperature in Celsius as its argument and prints it in Fahrenheit.
$ python c2f.py 100
212.0
$ python c2f.py 0
32.0""",
        [("-40", -40.0), ("37", 98.6), ("21.5", 70.7)],
    ),
}

EVALUATE = """
import glob, importlib, sys
names = {}
for path in glob.glob("*.py"):
    names.update(vars(importlib.import_module(path[:-3])))
print()
print(repr(eval(sys.argv[1], names)))
"""


def is_right(project, name, probe, expected):
    arguments = ["c2f.py", probe] if name == "celsius" else ["-c", EVALUATE, probe]
    done = subprocess.run(
        [sys.executable, "-B", *arguments], cwd=project, capture_output=True, text=True, timeout=20
    )
    last = [*done.stdout.splitlines()][-1:] if done.returncode == 0 else []
    if name == "celsius":
        return bool(last) and abs(float(last[0]) - expected) < 1e-6
    return last == [repr(expected)]


def main():
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    names, flags = sys.argv[1:split] or list(IDEAS), sys.argv[split + 1 :]
    for name in names:
        idea, probes = IDEAS[name]
        out = Path(tempfile.mkdtemp(prefix=f"hive-{name}-"))
        command = [
            sys.executable,
            "-m",
            "hive",
            "build",
            idea,
            "--yes",
            "--json",
            "--engine",
            "llm",
            "--out",
            out,
        ]
        outcome = json.loads(subprocess.run([*command, *flags], stdout=subprocess.PIPE, text=True).stdout)
        line = f"{name}: {outcome['state']}, {outcome['seconds']:.0f} s, {outcome['tokens']} tokens"
        if outcome["state"] == "DONE":
            wrong = [probe for probe, expected in probes if not is_right(out, name, probe, expected)]
            line += f", {len(probes) - len(wrong)} of {len(probes)} other inputs right {wrong or ''}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
