import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { isDeepStrictEqual } from "node:util";
import Database from "better-sqlite3";
import { attempt, codeOf, MismatchError, UsageError } from "./errors.js";
import { indexPath, objectPath, syncFolder } from "./layout.js";
import type { EntryRecord, Stats } from "./records.js";

const FORMAT = 1;
const APPLICATION_ID = 0x56434348;
const PATIENCE_MS = 60_000;
const NO_CONTENT = ["lost+found", ".DS_Store", ".gitignore", ".gitkeep", ".keep"];
const ELSEWHERE = "Nothing was changed. Name a new or empty folder.";

const TABLES = `
  CREATE TABLE cache (
    holds TEXT NOT NULL, salt TEXT NOT NULL,
    hits INTEGER NOT NULL DEFAULT 0, misses INTEGER NOT NULL DEFAULT 0,
    damaged INTEGER NOT NULL DEFAULT 0, bytes_saved INTEGER NOT NULL DEFAULT 0,
    seconds_saved REAL NOT NULL DEFAULT 0);
  CREATE TABLE entries (
    object_id TEXT NOT NULL, pin TEXT NOT NULL, blake3 TEXT NOT NULL, size INTEGER NOT NULL,
    proof TEXT NOT NULL, expected_hash TEXT, expected_size INTEGER,
    source TEXT, version TEXT, etag TEXT, modified_at REAL,
    started_at REAL NOT NULL, finished_at REAL NOT NULL,
    host TEXT NOT NULL, pid INTEGER NOT NULL, writer TEXT NOT NULL, seal TEXT NOT NULL,
    PRIMARY KEY (object_id, pin));
  CREATE INDEX entries_by_blake3 ON entries (blake3);
  CREATE TABLE transfers (
    id INTEGER PRIMARY KEY AUTOINCREMENT, object_id TEXT NOT NULL,
    started_at REAL NOT NULL, ended_at REAL, outcome TEXT, received INTEGER, blake3 TEXT,
    host TEXT NOT NULL, pid INTEGER NOT NULL, process TEXT);
  CREATE INDEX transfers_by_outcome ON transfers (outcome);
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${FORMAT};`;

/** What is fixed when a cache is made. */
interface Traits {
  holds: "bytes" | "checksums";
  salt: string;
}

function claimFolder(root: string): void {
  fs.mkdirSync(root, { recursive: true });
  // The index is made first, so look for it last: another process may be making the cache.
  const used = fs.readdirSync(root).some((name) => !NO_CONTENT.includes(name));
  if (used && !fs.existsSync(indexPath(root))) {
    throw new UsageError(`${root} holds other files, and is not a verified cache. ${ELSEWHERE}`);
  }
}

export function unusable(root: string, error: unknown): UsageError {
  return new UsageError(`Cannot use the cache at ${root}: ${(error as Error).message}.`);
}

/** One connection. It lasts for one call, so a cache that was deleted is simply made again. */
export class Index {
  readonly checksumsOnly: boolean;
  readonly salt: string;
  readonly #database: Database.Database;

  /** Makes the cache if it is not there. Many processes may do so at once. */
  constructor(
    readonly root: string,
    checksumsOnly: boolean | undefined,
  ) {
    let database: Database.Database | undefined;
    try {
      if (!fs.existsSync(indexPath(root))) claimFolder(root);
      database = new Database(indexPath(root), { timeout: PATIENCE_MS });
      this.#database = database;
      database.pragma("fullfsync = ON");
      const { holds, salt } = this.#traits() ?? this.#create(checksumsOnly ? "checksums" : "bytes");
      this.checksumsOnly = holds === "checksums";
      this.salt = salt;
      if (checksumsOnly === !this.checksumsOnly) {
        throw new UsageError(`The cache at ${root} holds ${holds}. Use it the way it was made.`);
      }
    } catch (error) {
      database?.close();
      throw codeOf(error) ? unusable(root, error) : error;
    }
  }

  close(): void {
    this.#database.close();
  }

  all<Row>(query: string, ...values: unknown[]): Row[] {
    return this.#database.prepare<unknown[], Row>(query).all(...values);
  }

  /** Gives the id of the row that was inserted, if one was. */
  run(statement: string, ...values: unknown[]): number {
    return Number(this.#database.prepare(statement).run(...values).lastInsertRowid);
  }

  /** One transaction. Its lock also guards the names under `objects`. */
  writing<T>(work: () => T, durable = true): T {
    this.#database.pragma(`synchronous = ${durable ? "FULL" : "NORMAL"}`);
    return this.#database.transaction(work).immediate();
  }

  /** Undefined if the index has no tables yet. */
  #traits(): Traits | undefined {
    const [{ application_id = 0, user_version = 0, tables = 0 } = {}] = this.all<
      Record<string, number>
    >(`SELECT *, (SELECT count(*) FROM sqlite_master) AS tables
       FROM pragma_application_id, pragma_user_version`);
    if (!application_id && !user_version && !tables) return undefined;
    const path = indexPath(this.root);
    if (application_id === APPLICATION_ID && user_version > FORMAT) {
      throw new UsageError(
        `${path} has format version ${user_version}, and this client reads up to ${FORMAT}. ` +
          "Nothing was changed. Upgrade the client.",
      );
    }
    const ours = application_id === APPLICATION_ID && user_version === FORMAT;
    const [traits] = ours ? this.all<Traits>("SELECT holds, salt FROM cache") : [];
    if (!traits) throw new UsageError(`${path} is not the index of a verified cache. ${ELSEWHERE}`);
    return traits;
  }

  #create(holds: Traits["holds"]): Traits {
    this.#switchToWal();
    const traits = this.writing(() => {
      const made = this.#traits();
      if (made) return made;
      const salt = randomBytes(16).toString("hex");
      this.#database.exec(TABLES);
      this.run("INSERT INTO cache (holds, salt) VALUES (?, ?)", holds, salt);
      return { holds, salt };
    });
    syncFolder(this.root);
    return traits;
  }

  #switchToWal(): void {
    for (const deadline = Date.now() + PATIENCE_MS; ; ) {
      try {
        this.#database.pragma("journal_mode = WAL");
        return;
      } catch (error) {
        // For this one lock SQLite does not wait by itself.
        if (!codeOf(error).startsWith("SQLITE_BUSY") || Date.now() > deadline) throw error;
      }
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    }
  }

  /** The newest of the object's entries that meet `condition`. */
  find(objectId: string, condition: string, ...values: string[]): EntryRecord | undefined {
    const query = `SELECT * FROM entries WHERE object_id = ? AND (${condition})`;
    return this.all<EntryRecord>(
      `${query} ORDER BY finished_at DESC LIMIT 1`,
      objectId,
      ...values,
    )[0];
  }

  insert(record: EntryRecord): void {
    const names = Object.keys(record);
    const marks = names.map((name) => `:${name}`);
    this.run(`INSERT OR REPLACE INTO entries (${names}) VALUES (${marks})`, record);
    const found = this.find(record.object_id, "pin = ?", record.pin);
    if (!isDeepStrictEqual(found, record)) {
      const [wrote, read] = [JSON.stringify(record), JSON.stringify(found ?? null)];
      throw new MismatchError(record.object_id, "record", wrote, read);
    }
  }

  /** Only while `writing`. */
  removeIfUnused(blake3: string | null): void {
    if (!blake3 || !/^\w+$/.test(blake3)) return;
    if (this.all("SELECT 1 FROM entries WHERE blake3 = ? LIMIT 1", blake3).length === 0) {
      attempt(() => fs.unlinkSync(objectPath(this.root, blake3)));
    }
  }

  /** A full disk is no reason to refuse a hit. */
  count(amounts: Partial<Stats>): void {
    const changes = Object.keys(amounts).map((name) => `${name} = ${name} + :${name}`);
    attempt(() => this.writing(() => this.run(`UPDATE cache SET ${changes}`, amounts), false));
  }

  stats(): Stats {
    return this.all(`SELECT (SELECT count(*) FROM entries) AS entries,
      hits, misses, damaged, bytes_saved, seconds_saved FROM cache`)[0] as Stats;
  }
}
