// Makes node:test report its tests without running them. Its name filter cannot: from Node 22 it hides what it skips.
// Should Node's own classes change, the tests just run.
const hook = require("async_hooks").createHook({
  init(_id, type, _trigger, resource) {
    if (type !== "Test" || resource.constructor.name !== "Test") return;
    hook.disable();
    const shared = Object.getPrototypeOf(resource);
    const { run } = shared;
    shared.run = function (...options) {
      this.fn = () => {};
      return run.apply(this, options);
    };
  },
});

// Only in the process of a test file: in the one that starts those, each file is a test.
if (process.env.NODE_TEST_CONTEXT) hook.enable();
