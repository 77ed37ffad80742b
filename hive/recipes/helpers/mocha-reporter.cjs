// A reporter for Mocha, which loads it before any test. It adds what no flag gives in every version:
// a file that does not load spares the others, $HIVE_ONLY replaces the configured files, and $HIVE_LIST runs no test.
const { readFileSync, writeSync } = require("fs");
const { resolve } = require("path");
const { explain, local, save, unloaded } = require("./junit.cjs");

const { HIVE_LIST, HIVE_ONLY } = process.env;
const home = Object.keys(require.cache).find((path) => /[\\/]mocha[\\/]lib[\\/]mocha\.c?js$/.test(path));
const Mocha = require(home || require.resolve("mocha", { paths: [process.cwd()] }));
const cases = [];

function chosen(mocha) {
  if (!HIVE_ONLY) return mocha.files;
  const only = HIVE_ONLY.split("\n").map((file) => resolve(file));
  const first = [].concat(mocha.options.file || []).map((file) => resolve(file));
  // A file with no test in it is there to set the others up.
  const setsUp = (file) => first.includes(file) || !/\b(describe|it|suite|test)(\.\w+)?\s*\(/.test(readFileSync(file, "utf8"));
  const all = new Set([...mocha.files.map((file) => resolve(file)), ...only]);
  return [...all].filter((file) => only.includes(file) || setsUp(file));
}

const { loadFiles, loadFilesAsync } = Mocha.prototype;
const failedToLoad = (file, error) => cases.push(unloaded(local(resolve(file)), explain(error)));

Mocha.prototype.loadFiles = function (done) {
  const files = chosen(this);
  for (const file of files) {
    this.files = [file];
    try {
      loadFiles.call(this);
    } catch (error) {
      failedToLoad(file, error);
    }
  }
  this.files = files;
  if (done) done();
};

if (loadFilesAsync) {
  Mocha.prototype.loadFilesAsync = async function (...options) {
    const files = chosen(this);
    this.lazyLoadFiles && this.lazyLoadFiles(true);
    for (const file of files) {
      this.files = [file];
      await loadFilesAsync.apply(this, options).catch((error) => failedToLoad(file, error));
    }
    this.files = files;
  };
}

// Workers would load their files without any of this.
Mocha.prototype.parallelMode = function () {
  return this;
};

function named(test) {
  const titles = [test.title];
  for (let suite = test.parent; suite && !suite.root; suite = suite.parent) titles.unshift(suite.title);
  const file = test.file || (test.parent && test.parent.file);
  return { group: file ? local(file) : "mocha", file: file ? local(file) : "", name: titles.join(" > ") };
}

function testsIn(suite, runner) {
  suite.bail(false);
  const own = suite.tests.filter((test) => runner._grep.test(test.fullTitle()) !== Boolean(runner._invert));
  return own.concat(...suite.suites.map((inner) => testsIn(inner, runner)));
}

module.exports = class Reporter extends Mocha.reporters.Spec {
  constructor(runner, options) {
    super(runner, options);
    let declared = [];
    let hookFailure = "An earlier failure kept it from running.";
    runner.on("start", () => {
      for (const { file, failure } of cases) writeSync(2, `${file}: ${failure}\n`);
      declared = testsIn(runner.suite, runner).map(named);
      if (HIVE_LIST) {
        save([...cases, ...declared.map((test) => Object.assign({ skipped: true }, test))]);
        process.exit(0);
      }
    });
    runner.on("pass", (test) => cases.push(named(test)));
    runner.on("pending", (test) => cases.push(Object.assign({ skipped: true }, named(test))));
    runner.on("fail", (test, error) => {
      if (test.type === "hook") hookFailure = `${test.title}: ${explain(error)}`;
      cases.push(Object.assign({ failure: explain(error) }, named(test)));
    });
    runner.on("end", () => {
      const id = ({ group, name }) => `${group}::${name}`;
      const seen = new Set(cases.map(id));
      const missed = declared.filter((test) => !seen.has(id(test)));
      save([...cases, ...missed.map((test) => Object.assign({ failure: hookFailure }, test))]);
    });
  }
};
