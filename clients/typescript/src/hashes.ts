import { createHash } from "node:crypto";
import fs from "node:fs";
import { createBLAKE3 } from "hash-wasm";
import { UsageError } from "./errors.js";

export interface Hasher {
  update(data: Uint8Array): unknown;
  digest(encoding: "hex"): string;
}

export interface Digest {
  algorithm: string;
  hex: string;
}

export const CHUNK = 1 << 20;

// biome-ignore format: a table of digest sizes in bytes
const SIZES = new Map([
  ["md5", 16], ["sha1", 20], ["sha224", 28], ["sha256", 32], ["sha384", 48], ["sha512", 64],
  ["sha3-256", 32], ["sha3-384", 48], ["sha3-512", 64], ["blake3", 32],
]);

export async function newHasher(algorithm: string): Promise<Hasher> {
  return algorithm === "blake3" ? createBLAKE3() : createHash(algorithm);
}

export function spell(digest: Digest): string {
  return `${digest.algorithm}:${digest.hex}`;
}

/** Reads `ALGO:HEX`, and the `ALGO-BASE64` of npm's lock files. */
export function parseDigest(text: string): Digest {
  const [, name = "", body = ""] = /^(sha3-\d+|sha-\d+|\w+)[:=-](\S+)$/i.exec(text.trim()) ?? [];
  const algorithm = name.toLowerCase().replace("sha-", "sha");
  const isHex = /^[0-9a-f]+$/i.test(body);
  const hex = isHex ? body.toLowerCase() : Buffer.from(body, "base64").toString("hex");
  if (hex.length / 2 !== SIZES.get(algorithm)) {
    const known = [...SIZES.keys()].join(", ");
    throw new UsageError(
      `Cannot read the expected hash. Write it as ALGO:HEX with all its digits, in one of ${known}.`,
    );
  }
  return { algorithm, hex };
}

/** The hash of the very bytes that `sink` was given. */
export async function blake3Of(path: string, sink?: (chunk: Buffer) => unknown): Promise<string> {
  const hasher = await newHasher("blake3");
  // A pipe in the file's place must not make us wait.
  const file = await fs.promises.open(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  for await (const chunk of file.createReadStream({ highWaterMark: CHUNK })) {
    hasher.update(chunk);
    await sink?.(chunk);
  }
  return hasher.digest("hex");
}
