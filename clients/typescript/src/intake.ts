import fs from "node:fs";
import { hostname } from "node:os";
import { dirname } from "node:path";
import type { Index } from "./database.js";
import { attempt, MismatchError, UsageError, writingTo } from "./errors.js";
import { blake3Of, type Digest, newHasher, spell } from "./hashes.js";
import { objectPath, partPath, syncFolder } from "./layout.js";
import * as log from "./log.js";
import { type ObjectInfo, UNPINNED } from "./names.js";
import { type EntryRecord, now, type Proof, sealOf } from "./records.js";

export type Chunks = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

export interface Evidence {
  pin: string;
  proof: Proof;
  expected: Digest | undefined;
  info: ObjectInfo;
  source: string | undefined;
}

const WRITER = "cache-inspector-typescript/0.1.0";
const HEAD = 4096;

/** One attempt to take an object in: temporary file, checks, sync, promotion, record. */
export class Intake {
  size = 0;
  blake3 = "";
  head = Buffer.alloc(0);
  readonly #keepBytes: boolean;
  readonly #startedAt: number;
  readonly #id: number;
  readonly #part: string;
  #outcome: log.Outcome = "failed";

  constructor(
    private readonly index: Index,
    private readonly objectId: string,
  ) {
    this.#keepBytes = !index.checksumsOnly;
    log.sweep(index);
    this.#startedAt = now();
    this.#id = log.start(index, objectId, this.#startedAt);
    this.#part = partPath(index.root, this.#id);
  }

  /** Without a `commit`, this logs why and leaves nothing else behind. */
  close(): void {
    attempt(() => fs.unlinkSync(this.#part));
    if (this.#outcome === "stored") return;
    // If even this fails, the row stays open and is swept once this process has gone.
    attempt(() =>
      this.index.writing(() => {
        log.end(this.index, this.#id, this.#outcome, this.size, now());
        this.index.removeIfUnused(this.blake3);
      }),
    );
  }

  /** Throws `MismatchError` unless the bytes have this size and all these hashes. */
  async receive(chunks: Chunks, size: number | undefined, hashes: Digest[]): Promise<void> {
    const own = await newHasher("blake3");
    const checks = await Promise.all(
      hashes.map(async (digest) => ({ digest, hasher: await newHasher(digest.algorithm) })),
    );
    const file = await this.#onDisk(async () => {
      fs.mkdirSync(dirname(this.#part), { recursive: true });
      return fs.promises.open(this.#part, "wx", 0o444);
    });
    try {
      this.#outcome = "cut";
      for await (const chunk of chunks) {
        if (!(chunk instanceof Uint8Array)) throw new UsageError("The cache stores only bytes.");
        own.update(chunk);
        for (const { hasher } of checks) hasher.update(chunk);
        await this.#take(file, chunk);
        if (size !== undefined && this.size > size) break;
      }
      if (this.size >= (size ?? 0)) this.#outcome = "rejected";
      if (this.#keepBytes) await this.#onDisk(() => file.sync());
    } finally {
      await this.#onDisk(() => file.close());
    }
    if (size !== undefined && this.size !== size) {
      throw new MismatchError(this.objectId, "size", String(size), String(this.size));
    }
    for (const { digest, hasher } of checks) {
      const found = spell({ ...digest, hex: hasher.digest("hex") });
      if (found !== spell(digest))
        throw new MismatchError(this.objectId, "hash", spell(digest), found);
    }
    this.blake3 = own.digest("hex");
  }

  async #take(file: fs.promises.FileHandle, chunk: Uint8Array): Promise<void> {
    // With no bytes to write, the file's mtime still tells when a killed transfer ended.
    await this.#onDisk(() =>
      this.#keepBytes ? file.appendFile(chunk) : file.utimes(now(), now()),
    );
    if (this.size < HEAD)
      this.head = Buffer.concat([this.head, chunk.subarray(0, HEAD - this.size)]);
    this.size += chunk.length;
  }

  async commit({ pin, proof, expected, info, source }: Evidence): Promise<EntryRecord> {
    const { index, objectId, blake3 } = this;
    if (this.#keepBytes) {
      const found = await this.#onDisk(() => blake3Of(this.#part));
      if (found !== blake3) {
        throw new MismatchError(objectId, "read-back", `blake3:${blake3}`, `blake3:${found}`);
      }
      log.announce(index, this.#id, blake3);
    }
    const facts = {
      object_id: objectId,
      pin,
      blake3,
      size: this.size,
      proof,
      expected_hash: expected ? spell(expected) : null,
      expected_size: info.size ?? null,
      source: source ?? null,
      version: info.version ?? null,
      etag: info.etag ?? null,
      modified_at: info.modifiedAt ?? null,
      started_at: this.#startedAt,
      finished_at: now(),
      host: hostname(),
      pid: process.pid,
      writer: WRITER,
    };
    const record = { ...facts, seal: sealOf(facts) };
    const replaced = await this.#onDisk(async () => index.writing(() => this.#enter(record)));
    this.#outcome = "stored";
    if (replaced && replaced.blake3 !== blake3) {
      index.writing(() => index.removeIfUnused(replaced.blake3), false);
    }
    return record;
  }

  /** Gives the entry that `record` takes the place of. */
  #enter(record: EntryRecord): EntryRecord | undefined {
    const { index, objectId, blake3 } = this;
    const replaced = index.find(objectId, "pin = ?", record.pin);
    if (this.#keepBytes) this.#promote();
    index.run("DELETE FROM entries WHERE object_id = ? AND pin = ?", objectId, UNPINNED + blake3);
    index.insert(record);
    log.end(index, this.#id, "stored", this.size, record.finished_at);
    return replaced;
  }

  #promote(): void {
    const target = objectPath(this.index.root, this.blake3);
    const folder = dirname(target);
    if (fs.mkdirSync(folder, { recursive: true })) {
      syncFolder(dirname(folder));
      syncFolder(this.index.root);
    }
    fs.renameSync(this.#part, target);
    syncFolder(folder);
  }

  #onDisk<T>(work: () => Promise<T>): Promise<T> {
    return writingTo(this.index.root, work);
  }
}
