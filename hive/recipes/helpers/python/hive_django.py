"""The project's own Django test runner, with a report."""

from __future__ import annotations

import os
import unittest
from typing import Any

import hive_unittest
from django.conf import settings
from django.test.utils import get_runner


class Runner(get_runner(settings)):  # type: ignore[misc]
    def build_suite(self, *arguments: Any, **options: Any) -> Any:
        self.parallel = 1
        self.chosen = hive_unittest.chosen(super().build_suite(*arguments, **options))
        return self.test_suite([] if os.environ.get("HIVE_LIST") else self.chosen)

    def get_resultclass(self) -> Any:
        return hive_unittest.recording(super().get_resultclass() or unittest.TextTestResult)

    def run_suite(self, suite: Any, **options: Any) -> Any:
        result = super().run_suite(suite, **options)
        hive_unittest.report(self.chosen, None if os.environ.get("HIVE_LIST") else result)
        return result
