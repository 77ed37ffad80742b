// Runs several test commands, such as those of a workspace's members, and joins their reports.
// Usage: suites.cjs [FOLDER SCOPE COMMAND]... [-- FILE...]
// A file goes, as "$@", to the command with the longest SCOPE that holds it, and on to the next if that passes it over.
const { spawn } = require("child_process");
const { existsSync, readFileSync, unlinkSync, writeFileSync } = require("fs");
const { delimiter, relative, resolve } = require("path");
const { junit, unloaded } = require("./junit.cjs");

const { PATH, REPORT } = process.env;
const words = process.argv.slice(2);
const end = words.includes("--") ? words.indexOf("--") : words.length;
const suites = [];
for (let at = 0; at < end; at += 3) suites.push({ folder: words[at], scope: words[at + 1], command: words[at + 2] });

const rowsOf = (report) => report.split("\n").filter((line) => line.startsWith("<testcase"));

function run({ folder, command }, files) {
  const report = `${REPORT}.part`;
  const env = Object.assign({}, process.env, { REPORT: report, PATH: resolve(folder, "node_modules/.bin") + delimiter + PATH });
  const given = files.map((file) => relative(folder, file));
  const child = spawn("sh", ["-c", command, "sh", ...given], { cwd: folder, env, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (data) => {
      process.stdout.write(data);
      output = (output + data).slice(-1200);
    });
  }
  return new Promise((done) => {
    child.on("error", (error) => (output += error.message));
    child.on("close", (status) => {
      if (status !== 0) process.exitCode = 1;
      // Jest reports nothing when it has no tests. A command that fails must not pass for that.
      if (!existsSync(report)) return done(status === 0 ? [] : rowsOf(junit([unloaded(folder, output)])));
      const rows = rowsOf(readFileSync(report, "utf8"));
      unlinkSync(report);
      done(rows);
    });
  });
}

async function main() {
  const isWhole = end === words.length;
  let rows = [];
  let left = words.slice(end + 1);
  if (!isWhole) suites.sort((one, other) => other.scope.length - one.scope.length);
  for (const suite of suites) {
    const files = left.filter((file) => suite.scope === "." || `${file}/`.startsWith(`${suite.scope}/`));
    if (!isWhole && !files.length) continue;
    const found = await run(suite, files);
    const marks = new Set(found.map((row) => row.match(/ file="[^"]*"/)[0]));
    left = left.filter((file) => !marks.has(junit([{ file, name: "" }]).match(/ file="[^"]*"/)[0]));
    rows = rows.concat(found);
  }
  writeFileSync(REPORT, `<testsuite>\n${rows.join("\n")}\n</testsuite>\n`);
}

main();
