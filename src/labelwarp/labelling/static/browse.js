// All photos, by label or by guess. The photos on show keep their places until the user asks for others.

import { NO_CLASS, answer, replaceClass, say } from "./answers.js";
import { byId, counted, element, isMultiLabel, photo } from "./dom.js";
import { addClass, editClass, findClass, isClass } from "./finder.js";
import { current, keepShown, screens, showScreen } from "./screens.js";
import { events, inTurn, pause, request } from "./server.js";
import { describeTiles, photos, showPhotos, tick, ticked } from "./wall.js";

const TYPING = 150; // milliseconds
const THUMBNAILS = 4;
let shelf = null; // a label, "" for the photos without a guess, or null for all
let group = null; // or else a discovered group
let found = { photos: [], shelves: [], groups: [] };
let [drawn, typing] = [];

const settings = () => ({ show: byId("show").value, search: byId("named").value, by_guess: byId("by").value === "guess" });
const shelved = () => found.shelves.find(({ label }) => label === shelf);
const titleOf = ({ label, title }) => (label === NO_CLASS.label ? "Of no class" : title || "No guess yet");

// The counts and the captions follow the table and the model.
export async function refresh() {
  await load();
  describeTiles();
  draw();
}

// After an undo and after a redo. A class that is open stays open under its other name.
export function bringBack({ before, after }) {
  if (after && shelf === after) shelf = before;
  if (current !== "browse") showScreen("browse");
}
export function dismiss({ before, after }) {
  if (after && shelf === before) shelf = after;
}

const load = () => inTurn(async () => (found = await request("listing", { ...settings(), shelf })));

async function open(label, discovered = null) {
  [shelf, group] = [label, discovered];
  keepShown({ ...settings(), shelf });
  byId("browse").ariaBusy = true;
  tick([]);
  await load();
  showPhotos(group?.photos ?? found.photos);
  if (group) tick(group.photos);
  draw();
  byId("browse").ariaBusy = false;
}

function draw() {
  const isMoved = !group && (found.photos.length !== photos.length || found.photos.some((id, place) => id !== photos[place]));
  const hint = found.groups.length && !found.shelves.some(({ label }) => isClass(label)) ? " Choose a group, and name it." : "";
  const typical = group && `The most typical ${photos.length} of ${counted(group.size, "similar photo")}`;
  byId("shelf-title").textContent = group ? groupTitle(group) : shelf === null ? "All photos" : titleOf(shelved() ?? { title: shelf });
  byId("shelf-help").textContent = group
    ? `${typical}${group.nearest ? `, nearest to ${group.nearest}` : ""}. Untick any strays.`
    : `${counted(photos.length, "photo")}.${hint}`;
  byId("resort").hidden = !isMoved;
  byId("edit").hidden = Boolean(group) || !isClass(shelf) || isMultiLabel();
  byId("accept").hidden = Boolean(group) || !(isMultiLabel() ? shelf : isClass(shelf));
  byId("accept").firstChild.textContent = shelved()?.title;
  byId("tick-new").firstChild.textContent = group ? "Name this group" : "New class";
  byId("tick-new").className = group ? "main" : "";
  if (drawn !== (drawn = JSON.stringify([found.shelves, found.groups, shelf, group]))) drawShelves();
}

const groupTitle = ({ nearest, isNew }) => (!nearest ? "Similar photos" : isNew ? "Possibly new" : `Perhaps more ${nearest}`);

function drawShelves() {
  const entry = (title, count, isOpen, onclick, ...more) =>
    element("button", { onclick, ariaCurrent: isOpen }, element("span", {}, title), element("small", {}, count.toLocaleString("en")), ...more);
  const all = found.shelves.reduce((sum, each) => sum + each.photos, 0);
  byId("shelves").replaceChildren(
    entry("All photos", all, shelf === null && !group, () => open(null)),
    ...found.shelves.map((each) => entry(titleOf(each), each.photos, each.label === shelf, () => open(each.label))),
  );
  // Lazy, so that the wall's photos load first.
  const thumbnail = (id) => photo(id, "small", "", "lazy");
  const strip = (each) => element("span", { className: "strip" }, ...each.photos.slice(0, THUMBNAILS).map(thumbnail));
  byId("groups").replaceChildren(
    ...found.groups.map((each) => entry(groupTitle(each), each.size, each.photos[0] === group?.photos[0], () => open(null, each), strip(each))),
  );
  byId("groups-title").hidden = !found.groups.length;
}

async function give({ label, title, isNew }) {
  const chosen = [...ticked];
  tick([]);
  await answer({ photos: chosen, label, isNew, seen: null }, `${counted(chosen.length, "photo")} now ${title}`, "browse", {});
  await refresh();
}

function edit() {
  const { label: old, title, labels } = shelved();
  const replace = async (label, said) => {
    const shown = { before: old, after: label };
    if (await replaceClass({ old, label }, said, "browse", shown)) dismiss(shown);
    await (label ? refresh() : open(null));
  };
  editClass(old, {
    renamed: ({ label }) => replace(label, `${title} is now ${label}`),
    merged: (other) => other.label === old || replace(other.label, `${title} is merged into ${other.title}`),
    removed: () => replace("", `${title} is removed, with ${counted(labels, "label")}`),
  });
}

async function downloadPredictions() {
  say("Waiting for the model to learn from the latest labels…");
  byId("predictions").disabled = true;
  try {
    for (let state; !state || state.model !== state.table; await pause()) state = await inTurn(() => request("state"));
  } finally {
    byId("predictions").disabled = false;
  }
  element("a", { href: "download/predictions", download: "predictions.csv" }).click();
  say("The predictions are in your downloads.");
}

events.addEventListener("ticked", () => {
  byId("ticks").textContent = `${ticked.size.toLocaleString("en")} ticked:`;
  for (const button of byId("ticking").querySelectorAll("[data-answers]")) button.disabled = !ticked.size;
});
byId("tick-all").onclick = () => tick(ticked.size ? [] : photos);
byId("accept").onclick = () => give(shelved());
byId("tick-search").onclick = () => findClass(give);
byId("tick-new").onclick = () => addClass(give);
byId("tick-none").onclick = () => give(NO_CLASS);
byId("tick-clear").onclick = () => give({ label: "", title: "unlabelled" });
byId("edit").onclick = edit;
byId("predictions").onclick = downloadPredictions;
byId("resort").onclick = () => open(shelf);
byId("show").onchange = byId("by").onchange = () => open(shelf);
byId("named").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => open(shelf), TYPING);
};
byId("named").onkeydown = ({ key, target }) => key === "Enter" && target.blur();
screens.addEventListener("browse", ({ detail }) => {
  if (detail) [byId("show").value, byId("named").value, byId("by").value] = [detail.show, detail.search, detail.by_guess ? "guess" : "label"];
  open(detail ? detail.shelf : shelf);
});
