// Follows the server's state, and turns keys into clicks.

import { byId, element } from "./dom.js";
import { loadChoices } from "./finder.js";
import { openGrid } from "./grid.js";
import * as label from "./label.js";
import * as progress from "./progress.js";
import * as review from "./review.js";
import { current, screens, showScreen } from "./screens.js";
import { events, request, undo } from "./server.js";

const POLL = 500; // milliseconds
const refusals = new Set();
const dismissed = new Set(JSON.parse(sessionStorage.dismissed ?? "[]"));
let last = { troubles: [], notices: [] };
let shownTroubles;

async function follow() {
  try {
    const [before, state] = [last, await request("state")];
    await (state.ready ? update(state, (key) => state[key] !== before[key]) : showEmbedding(state.embedding));
    last = state;
    showTroubles();
  } catch (error) {
    showTroubles([error.message]);
  }
  setTimeout(follow, POLL);
}

async function update(state, changed) {
  const { labelled = 0, left = 0, skipped = 0 } = state.counts;
  const parts = Object.entries({ labelled, left, ...(skipped && { skipped }) });
  byId("counts").textContent = parts.map(([name, count]) => `${count.toLocaleString("en")} ${name}`).join(" · ");
  byId("doubt-count").textContent = state.doubts || "";
  label.describeEnd(state);
  if (changed("choices")) await loadChoices();
  if (changed("model") || changed("table") || label.isEmpty()) await label.refresh();
  if (current === "loading") {
    document.querySelector("nav").hidden = false;
    showScreen("label");
  }
  if (current === "review" && changed("assessed")) await review.refresh();
  if (current === "progress" && changed("assessed")) await progress.refresh();
  progress.describeExport(state.export);
}

function showEmbedding([done, count]) {
  if (!count) return;
  Object.assign(byId("embedding"), { max: count, value: done });
  byId("embedding-text").textContent = `${done.toLocaleString("en")} of ${count.toLocaleString("en")} photos embedded.`;
}

function showTroubles(lasting = last.troubles) {
  const passing = [...last.notices.map((text, place) => [`${place} ${text}`, text]), ...[...refusals].map((text) => [text, text])];
  const open = passing.filter(([key]) => !dismissed.has(key));
  if (shownTroubles === (shownTroubles = JSON.stringify([lasting, open]))) return;
  const dismiss = (key) => () => {
    if (!refusals.delete(key)) sessionStorage.dismissed = JSON.stringify([...dismissed.add(key)]);
    showTroubles();
  };
  byId("troubles").replaceChildren(
    ...lasting.map((text) => element("p", {}, text)),
    ...open.map(([key, text]) => element("p", {}, text, element("button", { onclick: dismiss(key) }, "Dismiss"))),
  );
}

function pressKey(event) {
  if (event.defaultPrevented || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.key === "Enter" && event.target.matches("button")) return; // reached with Tab
  const typed = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const key = event.ctrlKey || event.metaKey ? { z: "u" }[typed] : typed;
  const buttons = [...document.querySelectorAll("[data-key]")];
  const button = buttons.find((each) => each.dataset.key.split(" ").includes(key) && each.offsetParent);
  if (!button) return;
  event.preventDefault();
  if (key === "u") undo(); // the answer before it may still be on its way
  else if (!event.repeat) button.click();
}

addEventListener("keydown", pressKey);
// After a click with the mouse, Enter must accept the guess and not press that button again.
addEventListener("click", (event) => event.detail && event.target.closest("button:not(#tiles *)")?.blur());
for (const button of document.querySelectorAll("[data-screen]")) button.onclick = () => showScreen(button.dataset.screen);
byId("undo").onclick = undo;
screens.addEventListener("shown", () => {
  ({ label: () => label.refresh(), review: () => review.refresh(true), progress: progress.refresh })[current]?.();
});
events.addEventListener("refused", ({ detail }) => {
  refusals.add(detail);
  showTroubles();
});
events.addEventListener("undone", ({ detail: step }) => {
  if (step.screen === "grid") return openGrid(step);
  if (step.screen === "label") label.refresh(step.photos);
  showScreen(step.screen);
});
follow();
