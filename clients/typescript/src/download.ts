/** Turns an origin's answer into the object's own bytes, and those into an entry. */

import type { IncomingMessage } from "node:http";
import { pipeline } from "node:stream";
import { constants, createGunzip, gunzipSync } from "node:zlib";
import { attempt, TransferError } from "./errors.js";
import { type Digest, parseDigest } from "./hashes.js";
import { request, requireUrl, withRetries } from "./http.js";
import type { Intake } from "./intake.js";
import { givenPin, type ObjectInfo, publicSource, UNPINNED, validatorPin } from "./names.js";
import { type EntryRecord, now } from "./records.js";

const SETTLED = 2;
const SETTLED_BY_OUR_CLOCK = 60;
const NEVER_MARKUP =
  /\.(gz|tgz|bz2|xz|zst|zip|tar|7z|jar|whl|deb|rpm|iso|exe|wasm|pdf|png|jpe?g|json|parquet|safetensors|gguf|onnx)$/i;
const PAGE = /^\s*(<\?xml[^>]*>\s*)?<(!doctype\s+html|html|head|body|error)[\s>]/i;

export async function current(address: string): Promise<ObjectInfo> {
  const [url, askedAt] = [requireUrl(address), now()];
  // Servers refuse HEAD in many ways, and a signed URL is good for GET alone.
  const response = await withRetries(() => request("HEAD", url).catch(() => request("GET", url)));
  const info = describe(response, askedAt, !isGzipped(response, url));
  response.destroy();
  return info;
}

/** One attempt. The pin comes from the answer that brought the bytes, not an earlier one. */
export async function download(
  address: string,
  expected: Digest | undefined,
  intake: Intake,
): Promise<EntryRecord> {
  const [url, askedAt] = [requireUrl(address), now()];
  const response = await request("GET", url);
  try {
    const gzipped = isGzipped(response, url);
    const info = describe(response, askedAt, !gzipped);
    const hashes = [expected, info.checksum].filter((digest) => digest !== undefined);
    const chunked = /chunked\s*$/i.test(response.headers["transfer-encoding"] ?? "");
    if (!(gzipped || chunked || info.size !== undefined || hashes.length)) {
      throw new TransferError(
        "The origin states no length, so a cut download would look whole. Give the hash to expect.",
      );
    }
    await intake.receive(body(response, gzipped), info.size, hashes);
    if (!expected && !gzipped && response.headers["content-encoding"] && holdsGzip(intake.head)) {
      throw new TransferError("The origin compressed a gzip file again, though asked not to.");
    }
    if (!expected && NEVER_MARKUP.test(url.pathname) && PAGE.test(intake.head.toString())) {
      throw new TransferError(
        "The origin sent an error page in place of the object. If it is right, give its hash.",
      );
    }
    const unhashed = info.size === undefined ? "framing" : "size";
    return await intake.commit({
      pin: expected
        ? givenPin(expected)
        : (validatorPin(info, intake.size) ?? UNPINNED + intake.blake3),
      proof: expected ? "expected-hash" : info.checksum ? "origin-hash" : unhashed,
      expected: hashes[0],
      info,
      source: publicSource(address),
    });
  } finally {
    response.destroy();
  }
}

/** Whether the body must be decoded. Servers often label a .gz file as it lies. */
function isGzipped(response: IncomingMessage, url: URL): boolean {
  const label = response.headers["content-encoding"]?.toLowerCase() ?? "";
  const coding = (label.match(/\b(gzip|br|zstd|deflate|compress)\b/g) ?? []).join();
  if (coding === "gzip") return !/\.(gz|tgz|svgz)$/i.test(url.pathname);
  if (!coding || url.pathname.endsWith(coding === "zstd" ? ".zst" : `.${coding}`)) return false;
  response.destroy();
  throw new TransferError(`The origin sent the object coded as ${coding}, though asked not to.`);
}

function holdsGzip(head: Buffer): boolean {
  const inner = attempt(() => gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH }));
  return inner?.[0] === 0x1f && inner[1] === 0x8b;
}

/** Length and digest are of the bytes as sent, so they hold only if those are the object. */
function describe({ headers }: IncomingMessage, askedAt: number, asSent: boolean): ObjectInfo {
  const [modifiedAt, date] = [httpDate(headers["last-modified"]), httpDate(headers.date)];
  const latest = date === undefined ? askedAt - SETTLED_BY_OUR_CLOCK : date - SETTLED;
  const length = headers["transfer-encoding"] ? undefined : headers["content-length"];
  const stated = String(headers["repr-digest"])
    .match(/sha-(256|512)=:[\w+/=]+:/gi)
    ?.sort()[0];
  return {
    etag: headers.etag,
    modifiedAt,
    settled: modifiedAt !== undefined && modifiedAt <= latest,
    size: asSent && length ? Number(length) : undefined,
    checksum: asSent && stated ? attempt(() => parseDigest(stated.replaceAll(":", ""))) : undefined,
  };
}

function httpDate(text: string | undefined): number | undefined {
  const moment = Date.parse(text ?? "");
  return Number.isNaN(moment) ? undefined : Math.floor(moment / 1000);
}

async function* body(response: IncomingMessage, gzipped: boolean): AsyncGenerator<Uint8Array> {
  let received = 0;
  try {
    const gunzip = gzipped ? pipeline(response, createGunzip(), () => {}) : undefined;
    for await (const chunk of gunzip ?? response) {
      received += chunk.length;
      yield chunk;
    }
  } catch {
    throw new TransferError(
      `The download from the origin was cut off after ${received} bytes.`,
      true,
    );
  }
}
