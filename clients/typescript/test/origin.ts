import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";

export type Answer = (response: ServerResponse, request: IncomingMessage) => void;

/** A server on loopback whose answer a test may change. */
export async function origin(t: TestContext, answer: Answer) {
  const state = { answer, url: "", downloads: 0 };
  const server = createServer((request, response) => {
    if (request.method === "GET") state.downloads++;
    state.answer(response, request);
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close().closeAllConnections());
  state.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/a.bin`;
  return state;
}

export function whole(data: Buffer, headers: Record<string, string> = {}): Answer {
  return (response) =>
    response.writeHead(200, { "content-length": data.length, ...headers }).end(data);
}
