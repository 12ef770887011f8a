import { createHash } from "node:crypto";

/** What showed the bytes to be whole when they were stored. */
export type Proof = "expected-hash" | "origin-hash" | "size" | "framing" | "none";

/** One entry with its evidence, named as in the index. Times are epoch seconds. */
export interface EntryRecord {
  object_id: string;
  pin: string;
  blake3: string;
  size: number;
  proof: Proof;
  expected_hash: string | null;
  expected_size: number | null;
  source: string | null;
  version: string | null;
  etag: string | null;
  modified_at: number | null;
  started_at: number;
  finished_at: number;
  host: string;
  pid: number;
  writer: string;
  seal: string;
}

export interface Stats {
  entries: number;
  hits: number;
  misses: number;
  damaged: number;
  bytes_saved: number;
  seconds_saved: number;
}

export function sealOf(record: Omit<EntryRecord, "seal">): string {
  const { object_id, pin, blake3, size, proof, expected_hash, version } = record;
  const facts = [object_id, pin, blake3, size, proof, expected_hash ?? "", version ?? ""];
  return createHash("sha256").update(facts.join("\0")).digest("hex");
}

export function isIntact(record: EntryRecord): boolean {
  return record.seal === sealOf(record) && /^[0-9a-f]{64}$/.test(record.blake3);
}

export function now(): number {
  return Date.now() / 1000;
}
