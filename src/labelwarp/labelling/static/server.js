// Talking to the server. Requests go one at a time, so that it sees answers in the order they were given.

const UNREACHABLE = "The server does not answer. Start labelwarp label again, and open the address that it prints.";
const RETRY = 500; // milliseconds

// The server has understood and said no. Sending it again would not help.
export class Refusal extends Error {}
class NoReply extends Error {}

export const events = new EventTarget();
export const announce = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));

let queue = Promise.resolve();
let job;

// What the browser keeps for this table outlasts the tab and the server.
export const stored = {
  open: (id) => (job = id),
  get: (name, otherwise) => JSON.parse(localStorage.getItem(`${job} ${name}`)) ?? otherwise,
  set: (name, value) => localStorage.setItem(`${job} ${name}`, JSON.stringify(value)),
};

export async function request(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, body && post).catch(() => null);
  const content = await response?.json().catch(() => undefined);
  if (response?.ok && content !== undefined) return content;
  if (!response || response.ok || response.status === 403) throw new NoReply(UNREACHABLE);
  const message = content?.error ?? `The server failed with status ${response.status}.`;
  throw new (response.status < 500 ? Refusal : NoReply)(message);
}

export const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY));

export function inTurn(work) {
  const result = queue.then(work);
  queue = result.catch(() => {});
  return result;
}

export const unsaved = () => stored.get("unsaved", []);

// Keep a change until the server has saved or refused it. Its `step` makes it count once, however often it is sent.
export function save(path, body, said) {
  const change = { path, body, said };
  stored.set("unsaved", [...unsaved(), change]);
  return deliver(change);
}

// Those that an earlier page left behind.
export function resend() {
  for (const change of unsaved()) {
    deliver(change).then(
      ({ refused }) => announce(refused ? "refused" : "resent", refused ? `Not saved: ${refused}` : change.said),
      (error) => announce("refused", `Not saved: ${change.said}. ${error.message}`),
    );
  }
}

function deliver({ path, body }) {
  const isThis = (change) => change.body.step === body.step;
  return inTurn(async () => {
    for (;;) {
      const outcome = await request(path, body).catch((error) => error);
      if (!(outcome instanceof NoReply)) {
        stored.set("unsaved", unsaved().filter((change) => !isThis(change)));
        announce("waiting", "");
        if (outcome instanceof Error) throw outcome;
        return outcome;
      }
      announce("waiting", outcome.message);
      await pause();
    }
  });
}

addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof Refusal) announce("refused", event.reason.message);
  if (event.reason instanceof Refusal || event.reason instanceof NoReply) event.preventDefault(); // the poll says it
});
