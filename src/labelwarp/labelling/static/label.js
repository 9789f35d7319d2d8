// One photo at a time. The next ones are loaded ahead, so that an answer never waits for the server.

import { NO_CLASS, answer } from "./answers.js";
import { byId, className, element, examples, isMultiLabel, percent, photo } from "./dom.js";
import { addClass, findClass } from "./finder.js";
import { openGrid } from "./grid.js";
import { current, screens, showScreen } from "./screens.js";
import { inTurn, request } from "./server.js";
import { awaitSight, reloadFailed } from "./sight.js";
import { zoom } from "./zoom.js";

const tab = (sessionStorage.tab ??= crypto.randomUUID());
const answered = new Set(); // until the server has saved them
const images = new Map();
let cards = [JSON.parse(sessionStorage.card ?? "null")].filter(Boolean);
let reopened = [];
let onShow;
let queued; // a refresh that has not begun, and so serves later calls too

export function refresh() {
  queued ??= inTurn(async () => {
    queued = undefined;
    const held = [...new Set([...cards.slice(0, 1).map(({ id }) => id), ...reopened, ...cards.map(({ id }) => id)])];
    const fresh = (await request("cards", { tab, held })).filter(({ id }) => !answered.has(id));
    // What is on show stays as it is: a key must never pick a guess that has just moved under it.
    const stays = (card) => current !== "browse" && card.id === cards[0]?.id && (cards[0].guesses.length || !card.guesses.length);
    cards = fresh.map((card) => (stays(card) ? cards[0] : card));
    reopened = reopened.filter((id) => !cards.some((card) => card.id === id));
    show();
  });
  return queued;
}

export function describe({ counts: { left = 0, skipped = 0 } }) {
  const done = skipped ? "Only skipped photos are left." : "Every photo has an answer.";
  byId("no-card").textContent = left ? "Waiting for the next photo." : done;
  byId("reopen").hidden = !skipped;
  if (onShow) reloadFailed(byId("card"), [images.get(onShow.id)]);
  if (!cards.length) refresh();
}

// After an undo: the photo with the guesses that it had.
export function bringBack(card) {
  cards = [card, ...cards.filter(({ id }) => id !== card.id)];
  show();
  showScreen("label");
}

export function dismiss(card) {
  cards = cards.filter(({ id }) => id !== card.id);
  show();
}

function guessRow(card, guess, place) {
  const keys = place > 8 ? "" : place || isMultiLabel() ? `${place + 1}` : "1 Enter";
  const button = element(
    "button",
    { onclick: () => choose(card, guess), ariaPressed: card.ticked?.includes(guess.label) ?? null },
    examples(guess.examples),
    className(guess),
    element("span", { className: "share" }, guess.probability ? percent(guess.probability) : ""),
    element("kbd", {}, keys.split(" ").at(-1)),
  );
  Object.assign(button.dataset, { key: keys, answers: "" });
  button.style.setProperty("--share", percent(guess.probability ?? 0));
  return element("li", {}, button);
}

function showGuesses(card) {
  byId("guesses").replaceChildren(...card.guesses.map((guess, place) => guessRow(card, guess, place)));
  byId("no-guesses").hidden = card.guesses.length > 0;
}

// With several labels a photo, a choice only changes its tick.
function choose(card, choice) {
  if (!isMultiLabel()) return give(card, choice);
  const { label, title, trail, isNew } = choice;
  if (!card.guesses.some((guess) => guess.label === label)) card.guesses.push({ label, title, trail, isNew, examples: [] });
  card.ticked ??= [];
  card.ticked = card.ticked.includes(label) ? card.ticked.filter((each) => each !== label) : [...card.ticked, label];
  showGuesses(card);
  sessionStorage.card = JSON.stringify(card);
}

function saveTicks(card) {
  const ticked = card.guesses.filter(({ label }) => card.ticked.includes(label));
  const [label, title] = [ticked.map((each) => each.label).sort().join(";"), ticked.map((each) => each.title).join(", ")];
  give(card, label ? { label, title, isNew: ticked.some((each) => each.isNew) } : NO_CLASS);
}

function show() {
  const [card] = cards;
  for (const id of images.keys()) if (!cards.some((each) => each.id === id)) images.delete(id);
  for (const { id, name, guesses } of cards.filter(({ id }) => !images.has(id))) {
    images.set(id, photo(id, "large", name));
    for (const guess of guesses) examples(guess.examples);
  }
  byId("card").hidden = !card;
  byId("no-card").hidden = Boolean(card);
  if (card && card !== onShow) {
    byId("photo").replaceChildren(images.get(card.id));
    byId("photo-name").textContent = card.name;
    byId("why").textContent = card.why;
    showGuesses(card);
    awaitSight(byId("card"), [images.get(card.id)]);
  }
  onShow = card;
  sessionStorage.card = JSON.stringify(card ?? null);
}

async function give(card, { label, title, isNew }) {
  answered.add(card.id);
  dismiss(card);
  await answer({ photos: [card.id], label, isNew }, `${card.name} is ${title}`, "label", card);
  answered.delete(card.id);
  await refresh();
}

const forCard = (card) => (choice) => choose(card, choice);
byId("save").onclick = () => saveTicks(onShow);
byId("photo").onclick = () => zoom(onShow.id, onShow.name);
byId("search").onclick = () => findClass(forCard(onShow));
byId("new").onclick = () => addClass(forCard(onShow));
byId("none").onclick = () => give(onShow, NO_CLASS);
byId("skip").onclick = () => give(onShow, { label: "", title: "skipped" });
byId("many").onclick = () => (onShow.guesses.length ? openGrid(onShow.guesses[0]) : findClass(openGrid, true));
byId("reopen").onclick = async () => {
  reopened = await inTurn(() => request("reopen", {}));
  cards = [];
  await refresh();
};
screens.addEventListener("label", () => {
  if (onShow) awaitSight(byId("card"), [images.get(onShow.id)]);
  refresh();
});
