// The report that every JavaScript runner's helper writes. It is CommonJS in old syntax, as old runners need.
const { writeFileSync } = require("fs");
const { relative } = require("path");

const escaped = (text) =>
  String(text)
    .replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "")
    .replace(/[^\t\n\r\x20-\ufffd]/g, "?")
    .replace(/[&<>"\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);

// A case has a `group`, which is its file unless it is given. A file that does not load has an empty one.
function junit(cases) {
  const rows = cases.map(({ file, group = file, name, skipped, failure }) => {
    const mark = skipped ? "<skipped/>" : failure === undefined ? "" : `<failure>${escaped(failure)}</failure>`;
    return `<testcase classname="${escaped(group)}" file="${escaped(file)}" name="${escaped(name)}">${mark}</testcase>`;
  });
  return `<testsuite>\n${rows.join("\n")}\n</testsuite>\n`;
}

function explain(error) {
  const message = String((error && error.message) || error);
  const stack = String((error && error.stack) || "");
  const lines = (stack.includes(message) ? stack : `${message}\n${stack}`).trim().split("\n");
  return lines.filter((line) => !/^\s+at .*(node:|node_modules|<anonymous>\))/.test(line)).join("\n");
}

// Read now, since a test may change the variables or the working folder.
const { PART = process.cwd(), REPORT } = process.env;
const local = (file) => relative(PART, file);
const unloaded = (file, failure) => ({ group: "", file, name: file, failure });
const save = (cases) => writeFileSync(REPORT, junit(cases));

module.exports = { explain, junit, local, save, unloaded };
