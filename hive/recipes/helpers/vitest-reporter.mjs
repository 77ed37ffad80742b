// Vitest's own JUnit report differs by version, and does not tell a file that did not load from a test.
import { createRequire } from "node:module";

// Vite would read an imported CommonJS file as a module.
const { explain, local, save, unloaded } = createRequire(import.meta.url)("./junit.cjs");

const errorsOf = ({ result }) => result?.errors ?? (result?.error ? [result.error] : []);
const describe = (errors) => errors.map((error) => [explain(error), error.diff].filter(Boolean).join("\n")).join("\n");

function* casesOf(suite, titles, inherited) {
  // A hook that fails leaves its tests marked as skipped or passed.
  const errors = [...inherited, ...errorsOf(suite)];
  for (const task of suite.tasks) {
    const path = [...titles, task.name];
    if (task.tasks) {
      yield* casesOf(task, path, errors);
      continue;
    }
    const state = task.result?.state;
    const own = state === "fail" ? errorsOf(task) : []; // a retried test keeps the errors of its first tries
    const failed = state === "fail" || errors.length > 0;
    const failure = failed ? describe([...own, ...errors]) : undefined;
    yield { name: path.join(" > "), skipped: !failed && state !== "pass", failure };
  }
}

export default class Reporter {
  onInit(vitest) {
    this.vitest = vitest;
  }

  // From version 3.
  onTestRunEnd(_, errors) {
    this.onFinished(undefined, errors);
  }

  onFinished(files = this.vitest.state.getFiles(), errors = []) {
    const cases = files.flatMap((module) => {
      const file = local(module.filepath);
      // Several projects may run one file, and the type checker may report on it too.
      const kinds = [module.projectName, module.meta?.typecheck && "types"].filter(Boolean);
      const group = kinds.length ? `${file} (${kinds.join(", ")})` : file;
      const tests = [...casesOf(module, [], [])].map((test) => ({ ...test, group, file }));
      return !tests.length && errorsOf(module).length ? [unloaded(file, describe(errorsOf(module)))] : tests;
    });
    // These fail Vitest's run although every test passes.
    for (const error of process.env.HIVE_LIST ? [] : errors) {
      const file = error.VITEST_TEST_PATH ? local(error.VITEST_TEST_PATH) : "";
      cases.push({ group: file || "vitest", file, name: "unhandled error", failure: describe([error]) });
    }
    save(cases);
  }
}
