// node crowd.mjs PATH URL NAME ROUNDS: one of many writers. crowd.py does the same.
import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { VerifiedCache } from "../../clients/typescript/dist/index.js";

const [path, url, name, rounds] = process.argv.slice(2);
console.log("ready");
await text(process.stdin);
const cache = new VerifiedCache(path);
for (let number = 0; number < Number(rounds); number++) {
  const data = Buffer.from(`${name}/${number};`.repeat(9000));
  for (const id of [`${name}/${number}`, "contested"]) {
    await cache.put(id, data, { size: data.length, version: "1" });
  }
  const fetched = await cache.fetch(`${url}${number}?signed=yes`);
  assert.equal(String(await fetched.readBytes()), `${number};`.repeat(9000));
}
