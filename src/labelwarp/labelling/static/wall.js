// A scrolling wall of photos that can be ticked. Only those in view exist, so their number does not matter.

import { byId, element, percent } from "./dom.js";
import { announce, request } from "./server.js";
import { zoom } from "./zoom.js";

const LEAST_WIDTH = 140; // pixels
const CAPTION = 42;
const [wall, frame] = [byId("wall"), byId("wall").parentElement];
const tiles = new Map(); // by place in `photos`
let [columns, height, lastTicked] = [1, 1, 0];
let [isAsking, isBehind] = [false, false];

export let photos = [];
export const ticked = new Set();

export function showPhotos(ids) {
  for (const place of tiles.keys()) drop(place);
  [photos, lastTicked, frame.scrollTop] = [ids, 0, 0];
  tick([]);
  layOut();
}

export function tick(ids) {
  ticked.clear();
  for (const id of ids) ticked.add(id);
  showTicks();
}

// One request at a time, so that a fast scroll loads only the photos where it stops.
export async function describeTiles() {
  if ((isBehind = isAsking)) return;
  const top = Math.floor(frame.scrollTop / height) * columns;
  const turn = ([place]) => (place < top ? photos.length + place : place); // those in view load first
  const asked = [...tiles].sort((first, second) => turn(first) - turn(second));
  isAsking = true;
  try {
    const found = await request("tiles", { photos: asked.map(([place]) => photos[place]) });
    asked.forEach(([place, tile], number) => tile.isConnected && describe(tile, photos[place], found[number]));
  } finally {
    isAsking = false;
  }
  if (isBehind) await describeTiles();
}

function describe(tile, id, about) {
  const [image, caption, name] = tile.firstChild.children;
  const guess = about?.guess ? `${percent(about.probability)} ${about.guess}` : "no guess";
  caption.textContent = about ? about.label || guess : "moved or deleted";
  caption.className = about?.source ?? "unsure";
  name.textContent = about?.name ?? "";
  tile.title = `${name.textContent}: ${caption.textContent}`;
  if (about && !image.src) image.src = `photo/small/${id}`;
}

function layOut() {
  if (!frame.clientWidth) return; // another screen is on show
  columns = Math.max(1, Math.floor(frame.clientWidth / LEAST_WIDTH));
  const width = Math.floor(frame.clientWidth / columns);
  height = width + CAPTION;
  wall.style.height = `${Math.ceil(photos.length / columns) * height}px`;
  const first = Math.max(0, Math.floor(frame.scrollTop / height) - 1) * columns;
  const end = Math.min(photos.length, (Math.ceil((frame.scrollTop + frame.clientHeight) / height) + 1) * columns);
  for (const place of tiles.keys()) if (place < first || place >= end) drop(place);
  const kept = tiles.size;
  for (let place = end - 1; place >= first; place--) {
    if (!tiles.has(place)) tiles.set(place, wall.insertBefore(newTile(place), tiles.get(place + 1) ?? null));
    const box = { left: (place % columns) * width, top: Math.floor(place / columns) * height, width, height };
    for (const [side, pixels] of Object.entries(box)) tiles.get(place).style[side] = `${pixels}px`;
  }
  if (tiles.size > kept) describeTiles();
}

function drop(place) {
  tiles.get(place).querySelector("img").removeAttribute("src"); // cancels its download
  tiles.get(place).remove();
  tiles.delete(place);
}

function newTile(place) {
  const parts = [element("img", { alt: "", fetchPriority: "high" }), element("span", {}), element("small", {})];
  const ticker = element("button", { className: "ticker", ariaPressed: ticked.has(photos[place]) }, ...parts);
  const lens = element("button", { className: "lens", ariaLabel: "Zoom", tabIndex: -1 }, "⤢");
  ticker.onclick = ({ shiftKey }) => {
    const [from, verb] = [shiftKey ? lastTicked : place, ticked.has(photos[place]) ? "delete" : "add"];
    for (const id of photos.slice(Math.min(from, place), Math.max(from, place) + 1)) ticked[verb](id);
    lastTicked = place;
    showTicks();
  };
  ticker.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey || !(step || event.key === "z")) return;
    event.preventDefault();
    if (step) tiles.get(place + step)?.firstChild.focus();
    else lens.click();
  };
  lens.onclick = () => zoom(photos[place], lens.parentElement.title);
  return element("div", { className: "tile" }, ticker, lens);
}

function showTicks() {
  for (const [place, tile] of tiles) tile.firstChild.ariaPressed = ticked.has(photos[place]);
  announce("ticked");
}

frame.addEventListener("scroll", layOut);
new ResizeObserver(layOut).observe(frame);
