import { stripVTControlCharacters } from "node:util";

const escaped = (text) =>
  stripVTControlCharacters(text)
    .replace(/[^\t\n\r\x20-\ufffd]/g, "?")
    .replace(/[&<>"\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);

export function junit(cases) {
  const rows = cases.map(({ file, name, skipped, failure }) => {
    const mark = skipped ? "<skipped/>" : failure === undefined ? "" : `<failure>${escaped(failure)}</failure>`;
    return `<testcase classname="${escaped(file)}" name="${escaped(name)}">${mark}</testcase>`;
  });
  return `<testsuite>\n${rows.join("\n")}\n</testsuite>\n`;
}
