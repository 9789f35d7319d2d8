// Talking to the server. Requests go one at a time, so that it sees answers in the order they were given.

import { byId, counted } from "./dom.js";

export const NONE_OF_THESE = "(none of these)";
const UNREACHABLE = "The server does not answer. Start labelwarp label again, and open the address that it prints.";
const MOST_UNDONE = 200;

class Refusal extends Error {}

export const events = new EventTarget();
const announce = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

let queue = Promise.resolve();
let unsaved = 0;
const history = JSON.parse(sessionStorage.history ?? "[]");

export async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body && post).catch(() => null);
  if (!response || response.status === 403) throw new Refusal(UNREACHABLE);
  const content = await response.json().catch(() => undefined);
  if (!response.ok) throw new Refusal(content?.error ?? `The server failed with status ${response.status}.`);
  if (content === undefined) throw new Refusal(UNREACHABLE); // it stopped in the middle of its reply
  return content;
}

export function inTurn(work) {
  const result = queue.then(work);
  queue = result.catch(() => {});
  return result;
}

// `step` has the photos, the label ("" skips), the label that was `seen`, and the screen that an undo returns to.
export function answer(step, said) {
  unsaved += 1;
  return inTurn(async () => {
    try {
      const { photos, label, seen = "" } = step;
      history.push({ ...step, said, numbers: await request("answer", { photos, label, seen }) });
      remember(`Saved: ${said}.`);
    } catch (error) {
      announce("refused", `Not saved: ${said}. ${error.message}`);
    } finally {
      unsaved -= 1;
    }
  });
}

export function undo() {
  return inTurn(async () => {
    const step = history.at(-1);
    if (!step) return;
    const undone = await request("undo", { numbers: step.numbers });
    const kept = step.numbers.length - undone;
    history.pop();
    remember(kept ? `Not undone for ${counted(kept, "photo")}, changed elsewhere since.` : `Undone: ${step.said}.`);
    announce("undone", step);
  });
}

function remember(status) {
  sessionStorage.history = JSON.stringify(history.slice(-MOST_UNDONE));
  byId("undo").disabled = !history.length;
  byId("status").textContent = status;
}

byId("undo").disabled = !history.length;
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  if (event.reason.message !== UNREACHABLE) announce("refused", event.reason.message); // the poll says that one
});
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
