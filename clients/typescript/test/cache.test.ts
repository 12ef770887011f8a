import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { type TestContext, test } from "node:test";
import { TransferError, UsageError, VerifiedCache } from "../src/index.js";
import { origin, whole } from "./origin.js";

const [OLD, NEW] = [Buffer.alloc(200_000, "old"), Buffer.alloc(200_000, "new")];
const sha256 = (data: Buffer) => `sha256:${createHash("sha256").update(data).digest("hex")}`;

function scratch(t: TestContext): string {
  const folder = fs.mkdtempSync(join(tmpdir(), "verified-test-"));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  return folder;
}

test("an unchanged object hits, a changed one misses, and both are counted", async (t) => {
  const cache = new VerifiedCache(scratch(t));
  const server = await origin(t, whole(OLD, { etag: '"1"' }));

  const hits = [(await cache.fetch(server.url)).hit, (await cache.fetch(server.url)).hit];
  server.answer = whole(NEW, { etag: '"2"' });
  const changed = await cache.fetch(server.url);

  assert.deepEqual([hits, server.downloads], [[false, true], 2]);
  assert.deepEqual(await changed.readBytes(), NEW);
  const { entries, hits: counted, misses, bytes_saved } = await cache.stats();
  assert.deepEqual([entries, counted, misses, bytes_saved], [2, 1, 2, OLD.length]);
});

test("a cut download leaves no entry and no file", async (t) => {
  const cache = new VerifiedCache(scratch(t));
  const server = await origin(t, (response) => {
    response.writeHead(200, { "content-length": OLD.length });
    response.write(OLD.subarray(0, 999), () => response.destroy());
  });

  await assert.rejects(cache.fetch(server.url), TransferError);

  assert.equal((await cache.stats()).entries, 0);
  assert.deepEqual(fs.readdirSync(join(cache.path, "tmp")), []);
});

test("a wrong hash is tried once more, then reported with both hashes", async (t) => {
  const server = await origin(t, whole(OLD));

  const fetched = new VerifiedCache(scratch(t)).fetch(server.url, { expect: sha256(NEW) });

  await assert.rejects(fetched, { what: "hash", expected: sha256(NEW), found: sha256(OLD) });
  assert.equal(server.downloads, 2);
});

test("a write that does not read back is tried once more, then fails loudly", async (t) => {
  const cache = new VerifiedCache(scratch(t));
  let faults = 1;
  async function* spoiled() {
    yield OLD;
    if (faults-- <= 0) return;
    for (const name of fs.readdirSync(join(cache.path, "tmp"))) {
      fs.chmodSync(join(cache.path, "tmp", name), 0o644);
      fs.writeFileSync(join(cache.path, "tmp", name), NEW);
    }
  }

  const stored = await cache.put("a", spoiled, { expect: sha256(OLD) });
  assert.deepEqual(await stored.readBytes(), OLD);

  faults = 2;
  await assert.rejects(cache.put("b", spoiled, { expect: sha256(OLD) }), { what: "read-back" });
  assert.equal(await cache.get("b", { expect: sha256(OLD) }), undefined);
});

test("damaged bytes are never handed out", async (t) => {
  const cache = new VerifiedCache(scratch(t));
  const stored = await cache.put("a", OLD, { version: "1" });
  const copy = join(scratch(t), "copy");
  await stored.copyTo(copy);

  fs.chmodSync(stored.path ?? "", 0o644);
  fs.writeFileSync(stored.path ?? "", NEW);

  assert.equal(await cache.get("a", { version: "1" }), undefined);
  await assert.rejects(stored.readBytes(), { what: "read-back" });
  await assert.rejects(stored.copyTo(copy), { what: "read-back" });
  assert.deepEqual(fs.readFileSync(copy), OLD);
});

test("a stream needs a size or a hash, and must have it", async (t) => {
  const cache = new VerifiedCache(scratch(t));
  const half = () => Readable.from([OLD.subarray(0, 100)]);

  await assert.rejects(cache.put("a", half(), { version: "1" }), UsageError);
  await assert.rejects(cache.put("a", OLD, {}), UsageError);
  await assert.rejects(cache.put("a", half(), { version: "1", size: 200 }), { found: "100" });
  assert.equal((await cache.put("a", half(), { version: "1", size: 100 })).size, 100);
});

test("a hash may be spelled as in a lock file, and a cut one is refused", async (t) => {
  const cache = new VerifiedCache(scratch(t), { checksumsOnly: true });
  const sum = createHash("sha512").update(OLD).digest();

  await cache.put("a", OLD, { expect: `sha512-${sum.toString("base64")}` });

  const found = await cache.get("a", { expect: `SHA-512:${sum.toString("hex").toUpperCase()}` });
  assert.deepEqual([found?.hit, found?.path], [true, null]);
  await assert.rejects(cache.get("a", { expect: sha256(OLD).slice(0, -1) }), UsageError);
});

test("calls of one process may overlap", async (t) => {
  const cache = new VerifiedCache(scratch(t));
  const objects = Array.from({ length: 12 }, (_, n) => Buffer.alloc(50_000, `${n % 6}`));

  const stored = await Promise.all(
    objects.map((data, n) => cache.put(`${n}`, data, { version: "1" })),
  );

  assert.deepEqual(await Promise.all(stored.map((each) => each.readBytes())), objects);
});

test("an isolated cache is its caller's alone, and goes with the call", async (t) => {
  const parent = scratch(t);
  const isolated = <T>(work: (cache: VerifiedCache) => Promise<T>) =>
    VerifiedCache.isolated(work, { parent });

  const seen = await isolated(async (cache) => {
    await cache.put("a", OLD, { version: "1" });
    return isolated((other) => other.get("a", { version: "1" }));
  });

  assert.deepEqual([seen, fs.readdirSync(parent)], [undefined, []]);
});
