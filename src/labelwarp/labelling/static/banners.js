// What is wrong or worth knowing, above every screen. There is at most one banner of each kind.

import { byId, counted, element } from "./dom.js";
import { events, stored, unsaved } from "./server.js";

let state = { troubles: [], notices: [] };
let [silence, waiting, refusal, drawn] = ["", "", "", ""];

export function showState(latest, error = "") {
  [state, silence] = [latest ?? state, error];
  draw();
}

function draw() {
  const kept = (silence || waiting) && state.job ? unsaved().map(({ said }) => said) : [];
  const notSaved = `${counted(kept.length, "answer")} not saved yet, and kept in this browser: ${kept.slice(0, 5).join("; ")}.`;
  const lasting = [silence || waiting, kept.length && notSaved, ...(silence ? [] : state.troubles)].filter(Boolean);
  const dismissed = stored.get("dismissed", []);
  const passing = [...state.notices.filter((text) => !dismissed.includes(text)), refusal].filter(Boolean);
  if (drawn === (drawn = JSON.stringify([lasting, passing]))) return;
  const dismiss = (text) => () => {
    if (text === refusal) refusal = "";
    else stored.set("dismissed", [...dismissed.filter((each) => state.notices.includes(each)), text]);
    draw();
  };
  byId("troubles").replaceChildren(
    ...lasting.map((text) => element("p", {}, text)),
    ...passing.map((text) => element("p", {}, text, element("button", { onclick: dismiss(text) }, "Dismiss"))),
  );
}

events.addEventListener("waiting", ({ detail }) => ((waiting = detail), draw()));
events.addEventListener("refused", ({ detail }) => ((refusal = detail), draw()));
