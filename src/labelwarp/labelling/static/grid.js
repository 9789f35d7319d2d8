// Many photos that the model takes for one class, confirmed at once.

import { answer } from "./answers.js";
import { byId, counted, element, examples, photo } from "./dom.js";
import { findClass } from "./finder.js";
import { current, keepShown, screens, showScreen } from "./screens.js";
import { inTurn, request, stored } from "./server.js";
import { awaitSight, hold } from "./sight.js";

const SURE = 0.5; // below this, a photo starts unticked
const MOSTLY = 0.6; // the share of a tile that must have been in view
const MOST_STRAYS = 500;
let grid; // the class, and its `photos`, each of which is `ticked` or not, and has been `seen` or not

const tiles = () => [...byId("tiles").children];
const ids = (ticked) => grid.photos.filter((each) => each.seen && each.ticked === ticked).map(({ id }) => id);
const straysOf = (label) => stored.get(`strays ${label}`, []);

// Only a photo that has been in view is confirmed.
const inView = new IntersectionObserver(
  (changes) => {
    for (const { target, intersectionRatio } of changes) {
      if (target.isConnected && intersectionRatio >= MOSTLY) grid.photos[tiles().indexOf(target)].seen = true;
    }
    showTicks();
  },
  { threshold: MOSTLY },
);

export async function openGrid({ label, title }) {
  if (current === "grid") hold(byId("grid")); // its photos are about to be replaced
  const found = await inTurn(() => request("grid", { label, strays: straysOf(label) }));
  const photos = found.photos.map((each) => ({ ...each, ticked: each.probability >= SURE }));
  showScreen("grid", { ...found, photos, label, title });
}

function draw(shown) {
  grid = shown;
  const help = grid.photos.length
    ? "Untick any that are not, with a click or with the arrows and the space bar. They stay unlabelled, like those that you do not scroll to."
    : `The model takes no ${grid.reserved ? "other " : ""}unlabelled photo for this class.`;
  const reserved = `Some photos are kept for testing the model, and come up only one at a time: ${grid.reserved} of this class.`;
  byId("grid-title").textContent = `Which of these are ${grid.title}?`;
  byId("grid-examples").replaceChildren(examples(grid.examples));
  byId("grid-help").textContent = grid.reserved ? `${help} ${reserved}` : help;
  byId("tiles").replaceChildren(...grid.photos.map(tile));
  inView.disconnect();
  for (const each of tiles()) inView.observe(each);
  awaitSight(byId("grid"), [...byId("tiles").querySelectorAll("img")]);
  showTicks();
  tiles()[0]?.focus();
}

function tile(shown) {
  const made = element("button", { title: shown.name }, photo(shown.id, "medium", shown.name));
  made.onclick = () => {
    shown.ticked = !shown.ticked;
    showTicks();
  };
  made.firstChild.onerror = () => shown.ticked && made.click(); // nobody has seen it
  return made;
}

function showTicks() {
  tiles().forEach((each, place) => (each.ariaPressed = grid.photos[place].ticked));
  byId("grid-confirm").firstChild.textContent = `Confirm ${ids(true).length}`;
  byId("grid-confirm").disabled = !ids(true).length;
  if (current === "grid" && grid.photos.length) keepShown(grid);
}

function moveFocus(event) {
  if (current !== "grid" || document.querySelector("dialog[open]")) return;
  const place = tiles().indexOf(event.target);
  if (event.key === "Enter" && place >= 0) {
    event.preventDefault();
    if (!event.repeat) byId("grid-confirm").click();
    return;
  }
  const columns = getComputedStyle(byId("tiles")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!step || event.altKey) return;
  event.preventDefault();
  tiles()[place < 0 ? 0 : place + step]?.focus();
}

document.addEventListener("keydown", moveFocus);
byId("grid-other").onclick = () => findClass(openGrid, true);
byId("grid-flip").onclick = () => {
  const ticked = grid.photos.some(({ ticked }) => !ticked);
  for (const each of grid.photos) each.ticked = ticked;
  showTicks();
  if (!byId("tiles").contains(document.activeElement)) tiles()[0]?.focus({ preventScroll: true });
};
byId("grid-confirm").onclick = () => {
  const [photos, { label, title }] = [ids(true), grid];
  const strays = new Set([...straysOf(label), ...ids(false)].filter((id) => !photos.includes(id)));
  stored.set(`strays ${label}`, [...strays].slice(-MOST_STRAYS));
  answer({ photos, label }, `${counted(photos.length, "photo")} of ${title}`, "grid", structuredClone(grid));
  keepShown({ label, title }); // Back must not offer these photos again
  showScreen("label");
};
screens.addEventListener("grid", ({ detail }) => {
  draw({ photos: [], examples: [], ...detail });
  if (detail.photos) return;
  byId("grid-help").textContent = "Looking for photos…";
  openGrid(detail);
});
