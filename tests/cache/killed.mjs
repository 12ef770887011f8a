// node killed.mjs PATH URL STEP: fetches, and SIGKILLs itself at that step. A step is the moment
// before or after a call on the disk or the index. With STEP 0 it prints how many there are.
import fs from "node:fs";
import { createRequire } from "node:module";
import { VerifiedCache } from "../../clients/typescript/dist/index.js";

const [path, url, fatal] = process.argv.slice(2);
const client = new URL("../../clients/typescript/", import.meta.url);
const Database = createRequire(client)("better-sqlite3");
let steps = 0;

function step() {
  if (++steps === Number(fatal)) process.kill(process.pid, "SIGKILL");
}

function watch(holder, names) {
  for (const name of names.split(" ")) {
    const original = holder[name];
    holder[name] = function (...args) {
      step();
      const result = original.apply(this, args);
      if (result instanceof Promise) return result.finally(step);
      step();
      return result;
    };
  }
}

const handle = await fs.promises.open(new URL(import.meta.url));
await handle.close();
watch(Object.getPrototypeOf(new Database(":memory:").prepare("SELECT 1")), "run all");
watch(Database.prototype, "exec close");
watch(Object.getPrototypeOf(handle), "appendFile sync createReadStream");
watch(fs.promises, "open");
watch(fs, "mkdirSync renameSync fsyncSync unlinkSync");

await new VerifiedCache(path).fetch(url);
if (Number(fatal)) process.kill(process.pid, "SIGKILL");
console.log(steps);
