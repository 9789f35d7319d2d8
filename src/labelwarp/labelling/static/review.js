// The doubted labels, each beside photos of its own class and of the class that the model prefers.

import { byId, className, element, examples, keyedButton, percent, photo } from "./dom.js";
import { findClass } from "./finder.js";
import { NONE_OF_THESE, answer, inTurn, request } from "./server.js";

const MOST_SHOWN = 20;

// Rows on show keep their order and their guess, so that a key acts on what the user is looking at.
export async function refresh(anew = false) {
  const doubts = await inTurn(() => request("doubts"));
  const list = byId("doubts");
  const doubted = new Set(doubts.map(({ id }) => id));
  for (const row of [...list.children]) if (anew || !doubted.has(row.dataset.id) && row !== list.firstChild) row.remove();
  const listed = new Set([...list.children].map((row) => row.dataset.id));
  list.append(...doubts.filter(({ id }) => !listed.has(id)).slice(0, MOST_SHOWN - listed.size).map(doubtRow));
  byId("review-help").textContent = list.children.length
    ? "Each label is judged by a model that was not told it. The most doubtful come first, and keys act on the first."
    : "No label is in doubt.";
}

function doubtRow(doubt) {
  const { id, name, given, guess, why } = doubt;
  const give = async ({ label, title }) => {
    row.remove();
    await answer({ photos: [id], label, seen: given.label, screen: "review" }, `${name} is ${title}`);
    await refresh();
  };
  const row = element(
    "article",
    { className: "doubt" },
    element("figure", {}, element("div", { className: "stage" }, photo(id, "large", name)), element("figcaption", {}, name)),
    side("Labelled", given, keyedButton("Keep the label", "k", () => give(given))),
    side("Looks like", guess, keyedButton("Change to this", "c", () => give(guess))),
    element(
      "div",
      { className: "actions" },
      element("span", { className: "faint" }, why),
      keyedButton("Other class", "/", () => findClass(give)),
      keyedButton("None of these", "x", () => give({ label: NONE_OF_THESE, title: "none of these" })),
    ),
  );
  row.dataset.id = id;
  return row;
}

function side(heading, shown, button) {
  const caption = element("small", {}, `${heading} · ${percent(shown.probability)}`);
  return element("div", {}, caption, className(shown), examples(shown.examples), button);
}
