// One photo at a time. The next ones are loaded ahead, so that an answer never waits for the server.

import { byId, className, element, examples, percent, photo } from "./dom.js";
import { addClass, findClass } from "./finder.js";
import { openGrid } from "./grid.js";
import { NONE_OF_THESE, answer, inTurn, request } from "./server.js";

const tab = (sessionStorage.tab ??= crypto.randomUUID());
const unsaved = new Set();
let cards = [];
let onShow;
let queued; // a refresh that has not begun, and so serves later calls too

export function refresh(first = []) {
  if (queued && !first.length) return queued;
  queued = inTurn(async () => {
    queued = undefined;
    const held = [...new Set([...first, ...cards.map(({ id }) => id)])];
    const fresh = (await request("cards", { tab, held })).filter(({ id }) => !unsaved.has(id));
    // What is on show stays as it is: a key must never pick a guess that has just moved under it.
    const stays = (card) => card.id === onShow?.id && onShow.guesses.length;
    cards = fresh.map((card) => (stays(card) ? onShow : prepared(card)));
    show();
  });
  return queued;
}

export function describeEnd({ counts: { left = 0, skipped = 0 } }) {
  const done = skipped ? "Only skipped photos are left." : "Every photo has an answer.";
  byId("no-card-text").textContent = left ? "Looking for photos that no other tab holds." : done;
  byId("reopen").hidden = !skipped || left > 0;
}

export const isEmpty = () => !cards.length;

function prepared(card) {
  const image = cards.find(({ id }) => id === card.id)?.image ?? photo(card.id, "large", card.name);
  return { ...card, image, rows: card.guesses.map((guess, place) => guessRow(card, guess, place)) };
}

function guessRow(card, guess, place) {
  const keys = place ? `${place + 1}` : "1 Enter";
  const button = element(
    "button",
    { onclick: () => give(card, guess) },
    examples(guess.examples),
    className(guess),
    element("span", { className: "share" }, percent(guess.probability)),
    element("kbd", {}, keys.split(" ").at(-1)),
  );
  button.dataset.key = keys;
  button.style.setProperty("--share", percent(guess.probability));
  return element("li", {}, button);
}

function show() {
  const [card] = cards;
  byId("card").hidden = !card;
  byId("no-card").hidden = Boolean(card);
  if (card && card !== onShow) {
    byId("photo").replaceChildren(card.image);
    byId("photo-name").textContent = card.name;
    byId("why").textContent = card.why;
    byId("guesses").replaceChildren(...card.rows);
    byId("no-guesses").hidden = card.rows.length > 0;
  }
  onShow = card;
}

async function give(card, { label, title }) {
  cards = cards.filter(({ id }) => id !== card.id);
  unsaved.add(card.id);
  show();
  await answer({ photos: [card.id], label, screen: "label" }, `${card.name} is ${title}`);
  unsaved.delete(card.id);
  await refresh();
}

const forCard = (card) => (choice) => give(card, choice);
byId("search").onclick = () => findClass(forCard(onShow));
byId("new").onclick = () => addClass(forCard(onShow));
byId("none").onclick = () => give(onShow, { label: NONE_OF_THESE, title: "none of these" });
byId("skip").onclick = () => give(onShow, { label: "", title: "skipped" });
byId("many").onclick = () => (onShow.guesses.length ? openGrid(onShow.guesses[0]) : findClass(openGrid, true));
byId("reopen").onclick = () => inTurn(() => request("reopen", {}));
