// One photo over the whole window. A click shows it pixel for pixel, and another fits it again.

import { byId, photo } from "./dom.js";

const frame = byId("zoomed");

export function zoom(id, caption) {
  const image = photo(id, "full", caption);
  const describe = (more) => (byId("zoom-caption").textContent = `${caption} · ${more}`);
  image.onload = () => describe(`${image.naturalWidth} × ${image.naturalHeight} pixels. Click to see them one for one.`);
  image.onerror = () => describe("It cannot be loaded.");
  image.onclick = ({ offsetX, offsetY }) => {
    const { width, height, naturalWidth, naturalHeight } = image;
    const scale = Math.min(width / naturalWidth, height / naturalHeight);
    frame.classList.toggle("full");
    // The point that was clicked comes to the middle.
    frame.scrollLeft = (offsetX - width / 2) / scale + (naturalWidth - frame.clientWidth) / 2;
    frame.scrollTop = (offsetY - height / 2) / scale + (naturalHeight - frame.clientHeight) / 2;
  };
  byId("map").ariaPressed = false;
  byId("map").onclick = ({ target }) => {
    target.ariaPressed = target.ariaPressed !== "true";
    image.src = `photo/${target.ariaPressed === "true" ? "evidence" : "full"}/${id}`;
  };
  describe("Loading…");
  frame.className = "";
  frame.replaceChildren(image);
  byId("zoom").showModal();
}
