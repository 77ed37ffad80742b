// A JUnit reporter for node:test. Node's own names no file, so that one file's test could answer for
// another's of the same name, and it loses the failure of a test that has subtests.
import { fileURLToPath } from "node:url";
import { resolve } from "node:path";
import { explain, junit, local, unloaded } from "./junit.cjs";

const pathOf = (file = "") => resolve(file.startsWith("file:") ? fileURLToPath(file) : file);
const why = (error) => explain(error?.cause ?? error);

export default async function* report(events) {
  const cases = [];
  const names = [];
  const printed = new Map();
  for await (const { type, data } of events) {
    if (type === "test:start") {
      names.splice(data.nesting, Infinity, data.name);
    } else if (type === "test:stdout" || type === "test:stderr") {
      process.stdout.write(data.message);
      const file = local(pathOf(data.file));
      printed.set(file, ((printed.get(file) ?? "") + data.message).slice(-4000));
    } else if (type === "test:pass" || type === "test:fail") {
      const { error, type: kind } = data.details;
      const file = local(pathOf(data.file));
      const skipped = Boolean(data.skip || data.todo);
      if (data.nesting === 0 && resolve(data.name) === pathOf(data.file)) {
        // The file as a whole: it did not load, it crashed, or it declares no test.
        cases.push(unloaded(file, error && why(printed.get(file) || error)));
      } else if (kind !== "suite" || (error && error.failureType !== "subtestsFailed")) {
        const name = [...names.slice(0, data.nesting), data.name].join(" > ");
        cases.push({ file, name, skipped, failure: error && why(error) });
      }
    }
  }
  yield junit(cases);
}
