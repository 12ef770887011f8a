/** Whether the process that began a transfer still runs. In doubt, it does. */

import fs from "node:fs";
import { hostname } from "node:os";
import { attempt, codeOf } from "./errors.js";
import { now } from "./records.js";

export interface Owner {
  host: string;
  pid: number;
  process: string | null;
}

/** A process that cannot be seen from here, as in another container, is dead after so long. */
const SILENT_SECONDS = 3600;

/** `BOOT/NAMESPACE/START`, which no later process with this pid shares. Null without /proc. */
export function ownMark(): string | null {
  const mark = attempt(() => {
    const boot = fs.readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    const ours = fs.readlinkSync("/proc/self") === String(process.pid);
    const start = ours && statusOf(process.pid)?.start;
    return start && `${boot}/${fs.statSync("/proc/self/ns/pid").ino}/${start}`;
  });
  return mark || null;
}

export function isDead(owner: Owner, lastSign: number): boolean {
  const [here, there] = [ownMark()?.split("/"), owner.process?.split("/")];
  const sameHost = owner.host === hostname();
  if (here && there) {
    if (here[0] === there[0] && here[1] === there[1]) {
      const status = statusOf(owner.pid);
      // /proc may hide the processes of other users.
      return status ? /[ZX]/.test(status.state) || status.start !== there[2] : !exists(owner.pid);
    }
    if (sameHost && here[0] !== there[0]) return true;
  } else if (sameHost && !here && !there) {
    return !exists(owner.pid);
  }
  return now() - lastSign > SILENT_SECONDS;
}

function statusOf(pid: number): { state: string; start: string } | undefined {
  const text = attempt(() => fs.readFileSync(`/proc/${pid}/stat`, "utf8")) ?? "";
  const fields = text.slice(text.lastIndexOf(")") + 2).split(" ");
  return fields[0] && fields[19] ? { state: fields[0], start: fields[19] } : undefined;
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "EPERM";
  }
}
