// The doubted labels, each beside photos of its own class and of the class that the model prefers.

import { NO_CLASS, answer } from "./answers.js";
import { byId, className, element, examples, keyedButton, percent, photo } from "./dom.js";
import { findClass } from "./finder.js";
import { current, screens, showScreen } from "./screens.js";
import { inTurn, request } from "./server.js";
import { awaitSight } from "./sight.js";

const MOST_SHOWN = 20;
const main = document.querySelector("main");
const rows = () => [...byId("doubts").children];
let marked; // the row that keys act on

// Rows on show keep their order and their guess, so that a key acts on what the user is looking at.
export async function refresh() {
  const { checking, doubts } = await inTurn(() => request("doubts"));
  const doubted = new Set(doubts.map(({ id }) => id));
  for (const row of rows()) if (!doubted.has(row.dataset.id) && row !== marked && !isInView(row)) remove(row);
  const listed = new Set(rows().map((row) => row.dataset.id));
  byId("doubts").append(...doubts.filter(({ id }) => !listed.has(id)).slice(0, Math.max(MOST_SHOWN - listed.size, 0)).map(doubtRow));
  const help = "Each label is judged by a model that was not told it. Keys act on the marked row, and the arrows move the mark.";
  byId("review-help").textContent = rows().length ? help : checking ? "Checking the labels…" : "No label is in doubt.";
  keepMarkInView();
}

// After an undo: the row as it was, and where it was.
export function bringBack({ doubt, place }) {
  if (current !== "review") showScreen("review");
  dismiss({ doubt });
  const row = doubtRow(doubt);
  byId("doubts").insertBefore(row, rows()[place] ?? null);
  mark(row, true);
}

export function dismiss({ doubt }) {
  for (const row of rows()) if (row.dataset.id === doubt.id) remove(row);
}

function remove(row) {
  const next = row.nextElementSibling ?? row.previousElementSibling;
  row.remove();
  if (row === marked) mark(next);
}

function isInView(row) {
  const [{ top, bottom }, frame] = [row.querySelector(".stage").getBoundingClientRect(), main.getBoundingClientRect()];
  return (top + bottom) / 2 > frame.top && (top + bottom) / 2 < frame.bottom;
}

function mark(row, scroll = false) {
  marked = row;
  for (const each of rows()) each.classList.toggle("marked", each === row);
  if (scroll) row.scrollIntoView({ block: "nearest" });
  if (row) awaitSight(row, [row.querySelector(".stage img")]);
}

function keepMarkInView() {
  if (current !== "review" || (marked?.isConnected && isInView(marked))) return;
  mark(rows().find(isInView));
}

function doubtRow(doubt) {
  const { id, name, given, guess, why, mistyped } = doubt;
  const give = async ({ label, title, isNew }) => {
    const shown = { doubt, place: rows().indexOf(row) };
    mark(row);
    row.inert = true; // it stays until the server has saved it
    await answer({ photos: [id], label, isNew, seen: given.label }, `${name} is ${title}`, "review", shown);
    remove(row);
    await refresh();
  };
  const row = element(
    "article",
    { className: "doubt" },
    element("figure", {}, element("div", { className: "stage" }, photo(id, "large", name)), element("figcaption", {}, name)),
    side("Labelled", given, mistyped ? "" : keyedButton("Keep the label", "k", () => give(given))),
    side(mistyped ? "Perhaps" : "Looks like", guess, keyedButton("Change to this", "c", () => give(guess))),
    element(
      "div",
      { className: "actions" },
      element("span", { className: "faint" }, why),
      keyedButton("Other class", "/", () => findClass(give)),
      keyedButton("Belongs to no class", "x", () => give(NO_CLASS)),
    ),
  );
  row.dataset.id = id;
  return row;
}

function side(heading, shown, button) {
  const caption = shown.probability === null ? heading : `${heading} · ${percent(shown.probability)}`;
  return element("div", {}, element("small", {}, caption), className(shown), examples(shown.examples), button);
}

function moveMark(event) {
  if (current !== "review" || document.querySelector("dialog[open]")) return;
  keepMarkInView(); // a scroll may not have been reported yet
  const next = { ArrowDown: marked?.nextElementSibling, ArrowUp: marked?.previousElementSibling }[event.key];
  if (!next) return;
  event.preventDefault();
  mark(next, true);
}

document.addEventListener("keydown", moveMark);
main.addEventListener("scroll", keepMarkInView);
screens.addEventListener("review", () => {
  byId("doubts").replaceChildren();
  byId("review-help").textContent = "Checking the labels…";
  refresh();
});
