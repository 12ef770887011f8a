/** Where things lie in a cache's folder. docs/reference/verified-cache-format.md defines it. */

import fs from "node:fs";
import { join } from "node:path";

export const indexPath = (root: string): string => join(root, "verified-cache.db");
export const partsFolder = (root: string): string => join(root, "tmp");
export const partPath = (root: string, id: number): string => join(partsFolder(root), `${id}.part`);
export const objectPath = (root: string, blake3: string): string =>
  join(root, "objects", blake3.slice(0, 2), blake3);

export function syncFolder(path: string): void {
  const descriptor = fs.openSync(path, "r");
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}
