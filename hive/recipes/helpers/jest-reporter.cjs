// Jest has no JUnit reporter of its own.
const { explain, local, save, unloaded } = require("./junit.cjs");

module.exports = class Reporter {
  onRunComplete(_, run) {
    const cases = [];
    for (const { testFilePath, testExecError, failureMessage, testResults, displayName } of run.testResults) {
      const file = local(testFilePath);
      // Several projects may run one file.
      const group = displayName ? `${file} (${displayName.name || displayName})` : file;
      for (const { ancestorTitles, title, status, failureMessages } of testResults) {
        cases.push({
          group,
          file,
          name: [...ancestorTitles, title].join(" > "),
          skipped: status !== "passed" && status !== "failed",
          failure: status === "failed" ? explain(failureMessages.join("\n")) : undefined,
        });
      }
      if (testExecError || (failureMessage && !testResults.length)) {
        cases.push(unloaded(file, explain(failureMessage || testExecError)));
      }
    }
    save(cases);
  }
};
