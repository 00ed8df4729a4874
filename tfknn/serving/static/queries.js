// Sends one query at a time. The answer to any but the newest is dropped.

import { showAnswer, showBusy, showMessage } from "./answer.js";

const TIMEOUT_SECONDS = 30;
const SLOWEST_BYTES_PER_SECOND = 100_000;

let newest = new AbortController();
let repeatNewest = null;

/** Has an "answer" event after each query that was not dropped. */
export const responses = new EventTarget();

/** Drops the query under way, if there is one. */
export function cancel() {
  newest.abort();
  newest = new AbortController();
  repeatNewest = null;
  showBusy(false);
}

/** Sends the newest query again, unless it has been cancelled. */
export const repeat = () => repeatNewest?.();

/**
 * Posts `body`, which may be a promise, and shows the answer or the error.
 * `onDone` then gets the answer, if there is one, and a signal that a newer query aborts.
 */
export async function ask(path, body, onDone = () => {}) {
  cancel();
  repeatNewest = () => ask(path, body, onDone);
  const { signal } = newest;
  showBusy(true);
  const outcome = await Promise.resolve(body)
    .then((ready) => post(path, ready, signal))
    .catch((error) => ({ error: error.message }));
  if (signal.aborted) return;
  showBusy(false);
  if (outcome.error) showMessage(outcome.error, true);
  else showAnswer(outcome);
  onDone(outcome.error ? null : outcome, signal);
  responses.dispatchEvent(new Event("answer"));
}

async function post(path, body, cancelled) {
  const seconds = Math.round(TIMEOUT_SECONDS + (body.size ?? 0) / SLOWEST_BYTES_PER_SECOND);
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), 1000 * seconds);
  try {
    const signal = AbortSignal.any([cancelled, timeout.signal]);
    return await (await fetch(path, { method: "POST", body, signal })).json();
  } catch {
    const when = timeout.signal.aborted ? ` within ${seconds} seconds` : "";
    throw new Error(`The server did not answer${when}. Check that it runs, and try again.`);
  } finally {
    clearTimeout(timer);
  }
}
