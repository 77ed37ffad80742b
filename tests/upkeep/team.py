"""A scripted team that builds any `NAME.py` with one function, in the replies that every model may give."""

import json


def reply(seen, name, summary, questions=()):
    if seen.role == "architect":
        brief = {"name": name, "summary": summary, "requirements": ["add(a, b) returns the sum"]}
        return json.dumps(brief | {"questions": list(questions)})
    if seen.role == "planner":
        task = {"id": "T1", "title": f"Write {name}", "role": "coder", "files": [f"{name}.py"]}
        task |= {"tests": f"tests/test_{name}.py", "depends_on": [], "requirements": [1]}
        return json.dumps({"tasks": [task]})
    if seen.role == "tester":
        test = f"from {name} import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
        return f"tests/test_{name}.py\n```python\n{test}```"
    if seen.role == "coder":
        return f"{name}.py\n```python\ndef add(a, b):\n    return a + b\n```"
    assert seen.role == "reviewer", seen.role
    return json.dumps({"verdict": "pass", "issues": []})
