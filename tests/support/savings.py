"""Work that one `hive` process does once, and that a process with hundreds of builds need not repeat."""

import gc

import jinja2


class _CompiledTemplates(jinja2.BytecodeCache):
    """Jinja looks a template up by its path, and compiles it again if its text has changed."""

    def __init__(self):
        self._compiled = {}

    def load_bytecode(self, bucket):
        bucket.code = self._compiled.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        self._compiled[bucket.key, bucket.checksum] = bucket.code


def share_compiled_templates():
    cache, load = _CompiledTemplates(), jinja2.BaseLoader.load

    def load_from_cache(loader, environment, *arguments):
        environment.bytecode_cache = cache
        return load(loader, environment, *arguments)

    jinja2.BaseLoader.load = load_from_cache


def collect_garbage_rarely():
    """The SDKs' many classes never become garbage, and each full collection would walk them all."""
    gc.set_threshold(50_000, 20, 100)
