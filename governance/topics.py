"""Whether two ideas are about the same thing. What is unrelated must stay out of a prompt."""

import re
from collections.abc import Sequence

from governance.similarity import rank_terms, terms

RELATED = 0.2

# Nearly every idea has some of these, and a handful of records is too few for TF-IDF to learn that.
_GENERIC = frozenset(
    terms("""
    add app application argument basic build class cli code command create data error file flag function give
    given go implement input javascript library like line list little make module name need new node number
    option output package please print program project py python read return run rust script show simple small
    support take terminal test text tiny tool two typescript use used user using utility value want web write
    check convert generate generator manage track view
    """)
)
_GENERIC_CHINESE = re.compile(
    "命令行|帮我|给我|我想|我要|一个|简单|工具|程序|应用|脚本|项目|实现|支持|可以|使用|功能|编写|开发|创建|文件|输出|输入|[请写做用的和把小]"
)


def related(idea: str, topics: Sequence[Sequence[str]]) -> list[tuple[int, float]]:
    """The index and score of each topic that is close to the idea, best first.

    A topic is several wordings of one subject. The best counts, so a long specification does not
    drown the summary beside it.
    """
    owners = [index for index, wordings in enumerate(topics) for _ in wordings]
    documents = [_subject(wording) for wordings in topics for wording in wordings]
    best: dict[int, float] = {}
    for position, score in rank_terms(_subject(idea), documents):
        if score >= RELATED:
            best.setdefault(owners[position], score)
    return list(best.items())


def _subject(text: str) -> list[str]:
    found = terms(_GENERIC_CHINESE.sub(" ", text))
    return [term for term in found if term not in _GENERIC and len(term) > 1 and not term.isdecimal()]
