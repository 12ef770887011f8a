/** What an entry is kept under: an object id without secrets, and a pin for its state. */

import { createHmac } from "node:crypto";
import { UsageError } from "./errors.js";
import { type Digest, spell } from "./hashes.js";

/** What an origin, or the caller of `put`, says of an object. */
export interface ObjectInfo {
  size?: number;
  etag?: string;
  version?: string;
  modifiedAt?: number;
  checksum?: Digest;
  /** The second of the last change is over, so that another change would show. */
  settled?: boolean;
}

export const UNPINNED = "bytes:";

const URL_PARTS = /^([A-Za-z][A-Za-z0-9+.-]*:\/\/)(?:([^/?#]*)@)?([^?#]*)(.*)$/s;

export function objectIdOf(name: string, salt: string): string {
  const [, scheme, login, address, rest] = URL_PARTS.exec(requireText(name, "object id")) ?? [];
  if (!login && !rest) return name;
  const tag = createHmac("sha256", salt).update(`${login?.split(":")[0] ?? ""}@${rest}`);
  return `${scheme}${address}#${tag.digest("hex").slice(0, 32)}`;
}

export function publicSource(source: string): string {
  const [, scheme, , address, rest] = URL_PARTS.exec(requireText(source, "source")) ?? [];
  return scheme ? `${scheme}${address}${rest?.startsWith("?") ? "?***" : ""}` : source;
}

function requireText(text: string, what: string): string {
  if (typeof text !== "string" || !text || text.includes("\0") || /\p{Cs}/u.test(text)) {
    throw new UsageError(`The ${what} is empty or is not text.`);
  }
  return text;
}

export function givenPin(expected: Digest | undefined, version?: string): string {
  if (version !== undefined) requireText(version, "version");
  if (expected) return `hash:${spell(expected)}`;
  if (version !== undefined) return `version:${version}`;
  throw new UsageError(
    "An object id alone cannot tell an object from its next version. Give expect or version.",
  );
}

/** Undefined if other bytes could get the same pin. */
export function validatorPin(info: ObjectInfo, size: number | undefined): string | undefined {
  const { etag = "", modifiedAt: second, settled } = info;
  if (etag && !etag.startsWith("W/")) {
    // nginx and others make the ETag from the size and the second of the last change.
    const fromClock =
      second !== undefined && [10, 16].some((n) => etag.toLowerCase().includes(second.toString(n)));
    return settled || !fromClock ? `etag:${etag}` : undefined;
  }
  return settled && size !== undefined ? `modified:${second}:${size}:${etag}` : undefined;
}
