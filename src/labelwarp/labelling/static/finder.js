// The two dialogs that yield a class: a search over the tree, and a form for a new or changed one.

import { byId, counted, element } from "./dom.js";
import { request } from "./server.js";

const MOST_SHOWN = 200;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s_-]+/g, " ").toLowerCase().trim();

let choices = [];
let shown = [];
let selected = 0;
let onChosen;
let onlyClasses = false;
let replaces = ""; // the class that the form changes

export async function loadChoices() {
  choices = (await request("choices")).map((choice) => ({
    ...choice,
    own: folded(choice.title),
    all: folded([...choice.trail, choice.title].join(" ")),
  }));
}

export function findClass(chosen, existingClassesOnly = false) {
  [onChosen, onlyClasses] = [chosen, existingClassesOnly];
  byId("query").value = "";
  byId("finder").showModal();
  search();
}

export const isClass = (label) => choices.some((choice) => choice.label === label && choice.classes === 1);

export function addClass(chosen, name = "", group = "", changed = "") {
  [onChosen, replaces] = [chosen, changed];
  const groups = choices.filter((choice) => choice.classes > 1);
  byId("known-groups").replaceChildren(...groups.map(({ trail, label }) => new Option(trail.join(" › "), label)));
  byId("new-name").value = name;
  byId("new-group").value = group;
  byId("new-trouble").textContent = "";
  byId("new-save").firstChild.textContent = changed ? "Rename or move" : "Add it and label";
  byId("merge").hidden = byId("remove").hidden = !changed;
  byId("adder").showModal();
}

export function editClass(label, { renamed, merged, removed }) {
  const choice = choices.find((each) => each.label === label);
  const group = choices.find(({ trail, title }) => [...trail, title].join("/") === choice.trail.join("/"));
  const isSame = ({ title, trail }) => title === choice.title && trail.join("/") === choice.trail.join("/");
  byId("merge").onclick = () => close(() => findClass(merged, true));
  byId("remove").onclick = () => close(removed);
  addClass((changed) => isSame(changed) || renamed(changed), choice.title, group?.label, label);
  byId("new-name").select();
}

// The fewest letters to add, drop, change or swap with their neighbour.
function distance(first, second) {
  const table = [Array.from({ length: second.length + 1 }, (_, column) => column)];
  for (let row = 1; row <= first.length; row++) {
    const [above, cells] = [table[row - 1], (table[row] = [row])];
    for (let column = 1; column <= second.length; column++) {
      const isSwap = row > 1 && first[row - 1] === second[column - 2] && first[row - 2] === second[column - 1];
      const changed = above[column - 1] + (first[row - 1] !== second[column - 1]);
      cells[column] = Math.min(cells[column - 1] + 1, above[column] + 1, changed, isSwap ? table[row - 2][column - 2] + 1 : changed);
    }
  }
  return table.at(-1).at(-1);
}

// Smaller is better, and Infinity is no match. A name that is close comes after those that hold every word.
function rank({ own, all }, query) {
  const words = query.split(" ");
  const holds = (text) => words.every((word) => text.includes(word));
  const exact = [own === query, own.startsWith(query), holds(own), holds(all)].indexOf(true);
  if (exact >= 0) return exact;
  const slips = Math.min(distance(query, own), ...own.split(" ").map((word) => distance(query, word) + 0.5));
  return slips < Math.max(2, query.length / 2.5) ? 4 + slips : Infinity;
}

function matches(query) {
  const offered = choices.filter(({ classes }) => !(onlyClasses && classes > 1));
  if (!query) return offered;
  const ranked = offered.map((choice) => [rank(choice, query), choice]).filter(([place]) => place < Infinity);
  return ranked.sort(([first], [second]) => first - second).map(([, choice]) => choice);
}

function search() {
  const typed = byId("query").value.trim();
  const found = matches(folded(typed));
  shown = found.slice(0, MOST_SHOWN).map((choice) => option(choice, !typed && !onlyClasses));
  if (typed && !onlyClasses && found[0]?.own !== folded(typed)) {
    shown.push(element("li", { onclick: () => close(() => addClass(onChosen, typed)) }, `New class “${typed}”`));
  }
  shown.forEach((item, place) => Object.assign(item, { role: "option", id: `found-${place}` }));
  const more = found.length - MOST_SHOWN;
  const rest = more > 0 ? [element("li", { className: "faint" }, `Type to reach ${more.toLocaleString("en")} more.`)] : [];
  byId("found").replaceChildren(...shown, ...rest);
  select(typed ? 0 : -1); // an empty search offers nothing to Enter
}

function option(choice, asTree) {
  const notes = [choice.classes > 1 && "any kind", !asTree && choice.trail.join(" › ")].filter(Boolean);
  const title = element(choice.classes > 1 ? "b" : "span", {}, choice.title);
  const item = element("li", { onclick: () => close(() => onChosen(choice)) }, title, " ", element("small", {}, notes.join(" · ")));
  item.title = choice.classes > 1 ? `A coarse answer: one of ${counted(choice.classes, "class", "classes")}` : "";
  item.style.setProperty("--depth", asTree ? choice.trail.length : 0);
  return item;
}

function select(place) {
  selected = Math.max(-1, Math.min(place, shown.length - 1));
  shown.forEach((item, each) => (item.ariaSelected = each === selected));
  shown[selected]?.scrollIntoView({ block: "nearest" });
  byId("query").setAttribute("aria-activedescendant", `found-${selected}`);
}

function close(then = () => {}) {
  document.querySelector("dialog[open]").close();
  document.activeElement.blur();
  then();
}

byId("query").oninput = search;
byId("query").onkeydown = (event) => {
  const act = {
    ArrowDown: () => select(selected + 1),
    ArrowUp: () => select(selected ? selected - 1 : 0),
    Enter: () => event.repeat || shown[selected]?.click(),
  }[event.key];
  if (!act || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation();
  act();
};
byId("adder").onsubmit = async (event) => {
  event.preventDefault();
  try {
    const choice = await request("class", { name: byId("new-name").value, group: byId("new-group").value, replaces });
    await loadChoices();
    close(() => onChosen({ ...choice, isNew: true }));
  } catch (error) {
    byId("new-trouble").textContent = error.message;
  }
};
for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => close();
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.onmousedown = ({ target, clientX: x, clientY: y }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    if (target === dialog && (x < left || x > right || y < top || y > bottom)) close();
  };
}
