import pytest

from hive.roles.small.mending import mended

REQUEST = '''Write shout().

```python
def tidy(text):
    return re.sub(" +", " ", trim(text))


def trim(text):
    return text.strip()


def shout(text):
    """Upper case."""
```
'''


def run(code, expression):
    names = {}
    exec(code, names)
    return eval(expression, names)


def test_forgotten_imports_are_added_below_the_docstring():
    code = (
        '"""Counts."""\nfrom __future__ import division\n\n\n'
        "def f(words: List[str]) -> Optional[float]:\n"
        "    return sqrt(Counter(words)['a']) + math.floor(0.5)\n"
    )
    assert run(mended(code, ""), "f(['a'] * 4), __doc__") == (2, "Counts.")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_requests_own_helpers_come_with_what_they_need(newline):
    code = mended("def shout(text):\n    return tidy(text).upper()\n", REQUEST.replace("\n", newline))
    assert run(code, "shout(' a   b ')") == "A B"


@pytest.mark.parametrize(
    "code",
    [
        "def f(:\n",
        "from os.path import *\n\nx = sqrt(join)\n",
        "def f():\n    return count + e + string\n",
        "def f(math):\n    return math.pi\n",
        "def trim(text):\n    return text\n\n\nx = trim('')\n",
        "x = shout('only a stub in the request')\n",
    ],
)
def test_anything_else_is_left_alone(code):
    assert mended(code, REQUEST) == code
