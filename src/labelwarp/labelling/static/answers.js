// Giving an answer, and the history for undo and redo.

import { byId, counted } from "./dom.js";
import { announce, save } from "./server.js";

export const NO_CLASS = { label: "(none of these)", title: "of no class" };
const MOST_UNDONE = 200;

// An entry has its `step`, what was `said`, its `screen`, and what was `shown` there.
const { done, undone } = JSON.parse(sessionStorage.history ?? '{"done": [], "undone": []}');

export function say(status) {
  byId("status").textContent = status;
}

// `label` is "" for a skip, and `seen` is the label that the photos had. With null, any label gives way.
export const answer = ({ photos, label, isNew = false, seen = "" }, ...about) =>
  record("answer", { photos, label, seen, new: isNew }, ...about);

// Renames, moves or merges the class `old`. The `label` "" removes it.
export const replaceClass = ({ old, label }, ...about) => record("replace", { old, label }, ...about);

// Resolves to whether the change was saved.
async function record(path, change, said, screen, shown) {
  const entry = { step: crypto.randomUUID(), said, screen, shown, count: change.photos?.length ?? 0 };
  done.push(entry);
  undone.length = 0;
  remember(`Saving: ${said}.`);
  try {
    const { saved, refused } = await save(path, { step: entry.step, ...change }, said);
    if (refused) announce("refused", `Not saved for ${counted(change.photos.length - saved, "photo")}. ${refused}`);
    entry.count = saved;
    remember(refused ? `Saved: ${saved} of ${said}.` : `Saved: ${said}.`);
    return true;
  } catch (error) {
    for (const list of [done, undone]) if (list.includes(entry)) list.splice(list.indexOf(entry), 1);
    remember(`Not saved: ${said}.`);
    announce("refused", `Not saved: ${said}. ${error.message}`);
    return false;
  }
}

export const undo = () => revert(done, undone, "Undo", "undone");
export const redo = () => revert(undone, done, "Redo", "redone");

// A redo reverts the undo.
async function revert(from, to, verb, event) {
  const entry = from.pop();
  if (!entry) return;
  const body = { step: crypto.randomUUID(), reverted: entry.step };
  to.push(Object.assign(entry, { step: body.step }));
  remember(`${verb}ing: ${entry.said}.`);
  const { saved } = await save("revert", body, `${verb.toLowerCase()} that ${entry.said}`);
  const kept = entry.count - saved;
  entry.count = saved;
  remember(kept ? `Not ${event} for ${counted(kept, "photo")}, changed elsewhere since.` : `${verb}ne: ${entry.said}.`);
  if (saved || !kept) announce(event, entry);
}

function remember(status) {
  sessionStorage.history = JSON.stringify({ done: done.slice(-MOST_UNDONE), undone: undone.slice(-MOST_UNDONE) });
  byId("undo").disabled = !done.length;
  byId("redo").disabled = !undone.length;
  say(status);
}

byId("undo").onclick = undo;
byId("redo").onclick = redo;
remember("");
