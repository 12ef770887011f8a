import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import { attempt, codeOf, MismatchError, UsageError, writingTo } from "./errors.js";
import { blake3Of } from "./hashes.js";
import { syncFolder } from "./layout.js";
import type { EntryRecord } from "./records.js";

/** What the cache hands out. */
export class Cached {
  constructor(
    readonly record: EntryRecord,
    /** The read-only file, whose hash was checked a moment ago. Null if only checksums are kept. */
    readonly path: string | null,
    readonly hit: boolean,
  ) {}

  get size(): number {
    return this.record.size;
  }

  get digest(): string {
    return `blake3:${this.record.blake3}`;
  }

  /** The bytes, checked once more as they are read. */
  async readBytes(): Promise<Buffer> {
    const chunks: Buffer[] = [];
    await this.#read((chunk) => chunks.push(chunk));
    return Buffer.concat(chunks);
  }

  /** Replace the file `target` in one step by a checked copy, or leave it as it was. */
  async copyTo(target: string): Promise<void> {
    const real = attempt(() => fs.realpathSync(target)) ?? resolve(target);
    const old = attempt(() => fs.statSync(target));
    if (old && !old.isFile()) throw new UsageError(`${target} is not a file. Name a file.`);
    const staged = join(dirname(real), `.${randomBytes(8).toString("hex")}.part`);
    await writingTo(target, async () => {
      const file = await fs.promises.open(staged, "wx");
      try {
        if (old) await file.chmod(old.mode & 0o777);
        await this.#read((chunk) => file.appendFile(chunk));
        await file.sync();
        fs.renameSync(staged, real);
      } finally {
        await file.close();
        fs.rmSync(staged, { force: true });
      }
      try {
        syncFolder(dirname(real));
      } catch (error) {
        if (codeOf(error) !== "EACCES") throw error; // a folder may be writable and not readable
      }
    });
  }

  async #read(sink: (chunk: Buffer) => unknown): Promise<void> {
    if (this.path === null) throw new UsageError("This cache holds only checksums.");
    const found = `blake3:${await blake3Of(this.path, sink)}`;
    if (found !== this.digest) {
      throw new MismatchError(this.record.object_id, "read-back", this.digest, found);
    }
  }
}
