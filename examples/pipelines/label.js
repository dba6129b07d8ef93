// A transformer: a row on each line of standard input, and its answer on a line of standard output.
const readline = require("node:readline");

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const { name, state, city } = JSON.parse(line);
  const answer = city ? { id: `person_${name}`, label: `${city}, ${state}` } : `${name} has no city`;
  console.log(JSON.stringify(answer));
});
