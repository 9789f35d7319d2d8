// Many photos that the model takes for one class, confirmed at once.

import { byId, counted, element, examples, photo } from "./dom.js";
import { findClass } from "./finder.js";
import { showScreen } from "./screens.js";
import { answer, inTurn, request } from "./server.js";

const SURE = 0.5; // below this, a photo starts unticked
let choice;

const tiles = () => [...byId("tiles").children];
const ticked = () => tiles().filter((tile) => tile.ariaPressed === "true");

export async function openGrid({ label, title }) {
  const found = await inTurn(() => request("grid", { label }));
  choice = { label, title };
  byId("grid-title").textContent = `Which of these are ${title}?`;
  byId("grid-examples").replaceChildren(examples(found.examples));
  byId("grid-help").textContent = found.photos.length
    ? "Untick the others, with a click or with the arrows and the space bar. They stay unlabelled."
    : "The model takes no unlabelled photo for this class.";
  byId("tiles").replaceChildren(...found.photos.map(tile));
  count();
  showScreen("grid");
  tiles()[0]?.focus();
}

function tile({ id, name, probability }) {
  const made = element("button", { title: name, value: id, ariaPressed: probability >= SURE }, photo(id, "small", name));
  made.onclick = () => {
    made.ariaPressed = made.ariaPressed !== "true";
    count();
  };
  return made;
}

function count() {
  byId("grid-confirm").firstChild.textContent = `Confirm ${ticked().length}`;
  byId("grid-confirm").disabled = !ticked().length;
}

byId("tiles").onkeydown = (event) => {
  if (event.key === "Enter") {
    event.preventDefault();
    if (!event.repeat) byId("grid-confirm").click();
    return;
  }
  const columns = getComputedStyle(byId("tiles")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!step) return;
  event.preventDefault();
  tiles()[tiles().indexOf(event.target) + step]?.focus();
};
byId("grid-other").onclick = () => findClass(openGrid, true);
byId("grid-flip").onclick = () => {
  const tick = ticked().length < tiles().length;
  for (const each of tiles()) each.ariaPressed = tick;
  count();
};
byId("grid-confirm").onclick = async () => {
  const photos = ticked().map(({ value }) => value);
  byId("grid-confirm").disabled = true;
  await answer({ photos, ...choice, screen: "grid" }, `${counted(photos.length, "photo")} of ${choice.title}`);
  showScreen("label");
};
