// The estimate as labels grow, the weakest classes, and the export.

import { byId, counted, element, isMultiLabel, percent } from "./dom.js";
import { openGrid } from "./grid.js";
import { screens } from "./screens.js";
import { inTurn, request } from "./server.js";

const PLOT = { left: 44, right: 590, top: 10, bottom: 215 };
let files = {};

export async function refresh() {
  const found = await inTurn(() => request("progress"));
  const [, low, high] = found.estimate ?? [];
  files = found;
  const none = found.checking ? "Checking the labels…" : "The labels cannot tell yet how accurate the model is.";
  const basis =
    `Photos that the model picked teach it, but only the others test it: ${counted(found.fair, "label")} so far.` +
    (found.estimate ? "" : " Go on labelling: random photos are mixed in once there are about as many labels as classes.");
  byId("estimate").textContent = found.estimate ? `Expect ${Math.round(low)}% to ${Math.round(high)}% ${found.measure} on new photos.` : none;
  byId("estimate-basis").textContent = found.checking ? found.estimate && "Checking the latest labels…" : basis;
  byId("bare").hidden = !found.weakest.length || (found.checking && !found.estimate);
  byId("bare").textContent = `${found.bare.toLocaleString("en")} of ${counted(found.classes, "class", "classes")} without a label.${isMultiLabel() ? "" : " Choose one to label many of its photos."}`;
  byId("weakest").replaceChildren(...found.weakest.map(weakRow));
  drawChart(found.history);
}

export function describeExport({ state, lines }) {
  const text = {
    idle: [`It ${files.replaces ? "replaces" : "writes"} ${files.model ?? "the model"}.`],
    running: ["Fitting, checking and writing. You can go on labelling."],
    done: lines,
    outdated: [`${files.model ?? "The model"} is out of date: labels have changed since it was written. Write it again.`],
  }[state];
  byId("export").disabled = state === "running";
  for (const each of document.querySelectorAll("[data-written]")) each.hidden = each.dataset.written !== `${state === "done"}`;
  if (byId("export-lines").textContent === text.join("")) return; // keeps a selection alive
  byId("export-lines").replaceChildren(...text.map((line) => element("p", { className: line.startsWith(" ") ? "aligned" : "" }, line)));
}

function weakRow(weak) {
  const cells = [
    isMultiLabel() ? weak.title : element("button", { onclick: () => openGrid(weak) }, weak.title),
    `${weak.labels}`,
    weak.tested ? `${weak.right} of ${weak.tested}` : "–",
    weak.confidence === null ? "–" : percent(weak.confidence),
  ];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

function drawChart(points) {
  const chart = byId("chart");
  chart.toggleAttribute("hidden", !points.length);
  if (!points.length) return;
  const shape = (tag, attributes, text = "") => {
    const made = document.createElementNS(chart.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.textContent = text;
    return made;
  };
  const most = points.at(-1)[0];
  const x = (labels) => PLOT.left + ((PLOT.right - PLOT.left) * labels) / most;
  const y = (accuracy) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * accuracy) / 100;
  const edge = (column) => points.map((point) => `${x(point[0])},${y(point[column])}`);
  chart.replaceChildren(
    ...[0, 25, 50, 75, 100].flatMap((accuracy) => [
      shape("line", { x1: PLOT.left, x2: PLOT.right, y1: y(accuracy), y2: y(accuracy) }),
      shape("text", { x: PLOT.left - 6, y: y(accuracy) + 4, "text-anchor": "end" }, `${accuracy}%`),
    ]),
    shape("polygon", { points: [...edge(1), ...edge(2).reverse()].join(" ") }),
    shape("text", { x: PLOT.left, y: PLOT.bottom + 20 }, "0"),
    shape("text", { x: PLOT.right, y: PLOT.bottom + 20, "text-anchor": "end" }, counted(most, "label")),
  );
}

byId("export").onclick = async () => {
  describeExport({ state: "running" });
  await inTurn(() => request("export", {}));
};
screens.addEventListener("progress", () => {
  byId("estimate").textContent = "Checking the labels…";
  byId("estimate-basis").textContent = "";
  refresh();
});
