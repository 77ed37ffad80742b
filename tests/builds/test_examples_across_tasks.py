from tests.support.server import ModelServer
from tests.support.team import Team, build, modules

IDEA = """Two modules.
>>> import ma
>>> ma.value()
'a'
>>> from mb import value
>>> value()
'b'
"""


def test_an_example_is_not_due_before_every_module_that_it_imports_is_written(quick):
    with ModelServer(Team(**modules(a=[], b=["a"]))) as server:
        ran = build(server, IDEA)
    assert ran.status == 0, ran.output
    assert "minor" not in ran.triggers
    assert list(ran.json["checks"].values()) == [True, True]
