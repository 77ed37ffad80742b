// The name by which stacks know the reporter.
export { default } from "./jest-reporter.cjs";
