export { type Data, type Pin, type PutOptions, VerifiedCache } from "./cache.js";
export { Cached } from "./cached.js";
export { CacheError, MismatchError, TransferError, UsageError } from "./errors.js";
export type { EntryRecord, Proof, Stats } from "./records.js";
