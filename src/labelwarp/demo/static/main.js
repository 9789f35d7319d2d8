// Loading the model, and a card with its answer for each photo. Names are only ever set as text.
"use strict";

const LISTED = 3, PREVIEW = 480;
const about = JSON.parse(document.getElementById("about").textContent);
const statusLine = document.getElementById("status");
const percent = (share) => `${Math.round(100 * share)}%`;

async function openSession() {
  if (location.protocol === "file:") {
    throw new Error("The page needs a web server. In its folder, run python -m http.server --bind 127.0.0.1, and open the address that it prints.");
  }
  if (!window.ort) {
    throw new Error(`onnxruntime-web did not come from ${about.runtime}. Check the connection, or write the page again with --runtime.`);
  }
  ort.env.wasm.wasmPaths = new URL(about.runtime, location).href;
  return ort.InferenceSession.create(about.model, { executionProviders: ["wasm"] });
}

const opening = openSession().then(
  (session) => {
    statusLine.textContent = "Ready.";
    return session;
  },
  (error) => {
    statusLine.textContent = `The model could not be loaded. ${error.message ?? error}`;
    statusLine.className = "failed";
  },
);

async function classify(file, card) {
  const bitmap = await decoded(file, about.recipe).catch(() => {
    throw new Error("This browser cannot read it. Try a JPEG or a PNG.");
  });
  const canvas = card.querySelector("canvas"), scale = PREVIEW / Math.max(bitmap.width, bitmap.height);
  Object.assign(canvas, { width: Math.ceil(bitmap.width * scale), height: Math.ceil(bitmap.height * scale), ariaLabel: file.name });
  canvas.getContext("2d").drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  const pixels = await modelInput(file, bitmap, about.recipe).finally(() => bitmap.close());
  const session = await opening, { size } = about.recipe;
  if (!session) throw new Error("The model is not loaded.");
  const images = new ort.Tensor("uint8", new Uint8Array(pixels.buffer), [1, size, size, 3]);
  return session.run({ images }, ["probabilities", ...(about.multiLabel ? ["labels"] : ["familiarity", "decision", "decision_probability"])]);
}

function headline({ labels, familiarity, decision, decision_probability }) {
  if (labels) return about.classes.filter((_, index) => labels.data[index]).join(", ") || "No label";
  const answer = about.answers[Number(decision.data[0])];
  const unknown = familiarity.data[0] < (about.unlikeBelow ?? -Infinity) ? "Unlike any class" : "Unknown";
  return answer === null ? unknown : `${answer}, ${percent(decision_probability.data[0])}`;
}

function show(card, { probabilities, ...decided }) {
  card.querySelector("h2").textContent = headline(decided);
  const ranked = about.classes.map((name, index) => [name, probabilities.data[index]]).sort((a, b) => b[1] - a[1]);
  for (const [name, probability] of ranked.slice(0, LISTED)) {
    const row = card.querySelector("table").insertRow();
    for (const text of [name, percent(probability)]) row.insertCell().textContent = text;
  }
}

let queue = Promise.resolve(); // a session takes one photo at a time

function add(files) {
  const cards = Array.from(files, (file) => {
    const card = document.getElementById("card").content.firstElementChild.cloneNode(true);
    card.querySelector("small").textContent = file.name;
    queue = queue
      .then(async () => show(card, await classify(file, card)))
      .catch((error) => (card.querySelector("h2").textContent = `No answer. ${error.message ?? error}`));
    return card;
  });
  document.getElementById("results").prepend(...cards);
}

for (const input of document.querySelectorAll("input")) {
  input.addEventListener("change", () => {
    add(input.files);
    input.value = ""; // so that the same photo can be chosen again
  });
}
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  add(event.dataTransfer.files);
});
