// Jest has no JUnit reporter of its own.
import { writeFileSync } from "node:fs";
import { relative } from "node:path";
import { junit } from "./junit.mjs";

export default class Reporter {
  onRunComplete(_, { testResults }) {
    const cases = testResults.flatMap(({ testFilePath, testExecError, failureMessage, testResults }) => {
      const file = relative(".", testFilePath);
      const tests = testResults.map(({ ancestorTitles, title, status, failureMessages }) => ({
        file,
        name: [...ancestorTitles, title].join(" > "),
        skipped: status !== "passed" && status !== "failed",
        failure: status === "failed" ? failureMessages.join("\n").replace(/\n\s+at .*node(_modules|:).*/g, "") : undefined,
      }));
      return testExecError ? [...tests, { file: "", name: file, failure: failureMessage ?? "" }] : tests;
    });
    writeFileSync(process.env.REPORT, junit(cases));
  }
}
