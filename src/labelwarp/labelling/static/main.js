// Follows the server's state, and turns keys into clicks.

import { say } from "./answers.js";
import { showState } from "./banners.js";
import * as browse from "./browse.js";
import { byId } from "./dom.js";
import { loadChoices } from "./finder.js";
import * as label from "./label.js";
import * as progress from "./progress.js";
import * as review from "./review.js";
import { current, showCurrent, showScreen } from "./screens.js";
import { events, request, resend, stored } from "./server.js";

const POLL = 500; // milliseconds
const COUNTS = { labelled: "labelled", left: "left", skipped: "skipped", outside: "of no class", mistyped: "mistyped", tested: "for testing" };
let last = {};

async function follow() {
  try {
    const state = await request("state");
    stored.open(state.job);
    if (state.ready) await update(state, (key) => state[key] !== last[key]);
    else showEmbedding(state.embedding);
    showState((last = state));
  } catch (error) {
    showState(null, error.message);
    last = {}; // whatever was asked for meanwhile is asked for again
  }
  setTimeout(follow, POLL);
}

async function update(state, changed) {
  const counts = { labelled: 0, left: 0, ...state.counts };
  const kinds = Object.keys(COUNTS).filter((kind) => kind in counts);
  byId("counts").textContent = kinds.map((kind) => `${counts[kind].toLocaleString("en")} ${COUNTS[kind]}`).join(" · ");
  byId("doubt-count").textContent = state.doubts || "";
  document.body.classList.toggle("multi-label", state.multiLabel);
  byId("map").hidden = !state.hasMaps;
  if (changed("choices")) await loadChoices();
  if (current === "loading") {
    document.querySelector("nav").hidden = false;
    resend();
    if (history.state || state.classes || state.multiLabel) showCurrent();
    else showScreen("browse"); // its groups are the quickest way to the first classes
  }
  label.describe(state);
  if (changed("model") || changed("table")) label.refresh();
  if (["model", "table", "assessed"].some(changed)) ({ browse, review, progress })[current]?.refresh();
  progress.describeExport(state.export);
}

function showEmbedding([done, count]) {
  if (!count) return;
  Object.assign(byId("embedding"), { max: count, value: done });
  byId("embedding-text").textContent = `${done.toLocaleString("en")} of ${count.toLocaleString("en")} photos embedded.`;
}

function pressKey(event) {
  if (event.defaultPrevented || event.altKey || document.querySelector("dialog[open]") || event.target.matches("input")) return;
  if (event.key === "Enter" && event.target.matches("button, a")) return; // reached with Tab
  const typed = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const key = event.ctrlKey || event.metaKey ? { z: event.shiftKey ? "y" : "u", y: "y" }[typed] : typed;
  const isLive = (button) => button.offsetParent && !button.closest(".doubt:not(.marked), [inert]");
  const button = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key.split(" ").includes(key) && isLive(each));
  if (!button) return;
  event.preventDefault();
  if (!event.repeat) button.click();
}

addEventListener("keydown", pressKey);
// A held Enter would press a focused button again and again.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault(), true);
// After a click with the mouse, Enter must accept the guess and not press that button again.
addEventListener("click", (event) => event.detail && event.target.closest("button:not(#tiles *, .ticker)")?.blur());
for (const button of document.querySelectorAll("[data-screen]")) button.onclick = () => showScreen(button.dataset.screen);
events.addEventListener("resent", ({ detail }) => say(`Saved: ${detail}.`));
events.addEventListener("undone", ({ detail: { screen, shown } }) => {
  if (screen === "grid") showScreen("grid", structuredClone(shown));
  else ({ label, browse, review })[screen].bringBack(shown);
});
events.addEventListener("redone", ({ detail: { screen, shown } }) => {
  if (screen !== "grid") ({ label, browse, review })[screen].dismiss(shown);
  else if (current === "grid") showScreen("label");
});
follow();
