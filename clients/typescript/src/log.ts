/** The transfer log: a row before the first byte, and its outcome after the last. */

import fs from "node:fs";
import { hostname } from "node:os";
import type { Index } from "./database.js";
import { attempt } from "./errors.js";
import { partPath, partsFolder } from "./layout.js";
import { isDead, type Owner, ownMark } from "./owners.js";

export type Outcome = "stored" | "failed" | "rejected" | "cut" | "killed";

interface Unfinished extends Owner {
  id: number;
  started_at: number;
  blake3: string | null;
}

/** So many of the last transfers are kept. Interruptions are kept for good. */
const KEPT = 10_000;

export function start(index: Index, objectId: string, at: number): number {
  return index.writing(() => {
    const id = index.run(
      "INSERT INTO transfers (object_id, started_at, host, pid, process) VALUES (?, ?, ?, ?, ?)",
      [objectId, at, hostname(), process.pid, ownMark()],
    );
    index.run(
      "DELETE FROM transfers WHERE id <= ? AND outcome IN ('stored', 'failed', 'rejected')",
      id - KEPT,
    );
    return id;
  });
}

/** Name the file that is about to be promoted, so that a kill cannot strand it. */
export function announce(index: Index, id: number, blake3: string): void {
  index.writing(() => index.run("UPDATE transfers SET blake3 = ? WHERE id = ?", blake3, id));
}

/** Only while `writing`. */
export function end(index: Index, id: number, outcome: Outcome, size: number | null, at: number) {
  const statement = "UPDATE transfers SET outcome = ?, received = ?, ended_at = ? WHERE id = ?";
  index.run(statement, outcome, size, at, id);
}

/** Log the transfers that were killed, then remove what they left. */
export function sweep(index: Index): void {
  const unfinished = () => index.all<Unfinished>("SELECT * FROM transfers WHERE outcome IS NULL");
  for (const transfer of unfinished()) {
    const part = attempt(() => fs.statSync(partPath(index.root, transfer.id)));
    const lastSign = Math.max(transfer.started_at, (part?.mtimeMs ?? 0) / 1000);
    if (!isDead(transfer, lastSign)) continue;
    index.writing(() => {
      // Its process may have finished and left since the log was read.
      const still = unfinished().find(({ id }) => id === transfer.id);
      if (!still) return;
      end(index, still.id, "killed", part?.size || null, lastSign);
      index.removeIfUnused(still.blake3);
    });
  }
  // A file is made after its row, so list the files first.
  const names = attempt(() => fs.readdirSync(partsFolder(index.root))) ?? [];
  const running = new Set(unfinished().map(({ id }) => id));
  for (const name of names.filter((name) => /^\d+\.part$/.test(name))) {
    const id = Number.parseInt(name, 10);
    if (!running.has(id)) attempt(() => fs.unlinkSync(partPath(index.root, id)));
  }
}
