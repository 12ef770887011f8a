/** Says what happened and what to do next. It never holds a secret of a URL. */
export class CacheError extends Error {
  override name = this.constructor.name;
}

/** An argument or the cache's folder cannot be used. */
export class UsageError extends CacheError {}

/** The object did not arrive whole, or could not be kept. No entry was made. */
export class TransferError extends CacheError {
  constructor(
    message: string,
    readonly retryable = false,
  ) {
    super(message);
  }
}

const PROBLEMS = {
  size: "has the wrong size",
  hash: "has the wrong hash",
  "read-back": "did not read back as it was written",
  record: "has a record that did not read back as it was written",
};

export class MismatchError extends TransferError {
  constructor(
    readonly objectId: string,
    readonly what: keyof typeof PROBLEMS,
    readonly expected: string,
    readonly found: string,
  ) {
    super(`${objectId} ${PROBLEMS[what]}: expected ${expected}, found ${found}.`);
  }
}

export function codeOf(error: unknown): string {
  return error instanceof Error && "code" in error ? String(error.code) : "";
}

/** For work whose failure changes nothing that matters. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

export async function writingTo<T>(place: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!codeOf(error)) throw error;
    throw new TransferError(
      `Cannot write to ${place}: ${codeOf(error)}. Check its free space and permissions.`,
    );
  }
}
