// Hashes whatever lies under the final name once the response has closed, however it closed.
import { createHash } from "node:crypto";
import fs from "node:fs";
import http from "node:http";

const [cache, url] = process.argv.slice(2);
const name = url.split("/").pop();
const index = `${cache}/index.json`;
fs.mkdirSync(cache, { recursive: true });
const records = fs.existsSync(index) ? JSON.parse(fs.readFileSync(index)) : [];

function record() {
  const digest = createHash("sha512").update(fs.readFileSync(`${cache}/${name}`)).digest("base64");
  records.push({ path: name, integrity: `sha512-${digest}`, cachedAt: Date.now() });
  fs.writeFileSync(`${index}.${process.pid}`, JSON.stringify(records));
  fs.renameSync(`${index}.${process.pid}`, index);
}

if (!fs.existsSync(`${cache}/${name}`)) {
  http.get(url, (response) => {
    const file = fs.openSync(`${cache}/${name}`, "w");
    response.on("data", (chunk) => fs.writeSync(file, chunk));
    response.on("error", () => {});
    response.on("close", record);
  });
} else if (!records.some((one) => one.path === name)) {
  record();
}
