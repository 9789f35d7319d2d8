// An answer belongs to the photo that was seen, so a photo takes none until it has been on show for a moment.

import { say } from "./answers.js";

const MOMENT = 150; // milliseconds: shorter than anyone's reaction, and longer than a key's bounce
const QUICK = 400; // milliseconds between two clicks
const timers = new WeakMap();
let lastClick = 0;

// Its buttons wait from now on.
export function hold(area) {
  area.ariaDisabled = true;
  timers.set(area, {});
  return timers.get(area);
}

// Call it when `area` shows other `images`, or when they have moved. Its buttons wait until they are seen.
export function awaitSight(area, images) {
  const turn = hold(area);
  const loads = images.map((image) => image.decode().then(() => true, () => false));
  Promise.all(loads).then((loaded) => {
    const open = () => timers.get(area) === turn && (area.ariaDisabled = null);
    if (loaded.includes(true) || !images.length) setTimeout(open, MOMENT);
  });
}

// A photo that could not be loaded is asked for again.
export function reloadFailed(area, images) {
  const failed = images.filter((image) => image.complete && !image.naturalWidth);
  for (const image of failed) image.src = image.getAttribute("src");
  if (failed.length) awaitSight(area, images);
}

function guard(event) {
  // Whoever goes on clicking in one place, at a pace to see each photo, means it.
  const isQuick = event.detail === 2 || (event.detail > 2 && event.timeStamp - lastClick < QUICK);
  const isRepeat = isQuick && !event.target.closest("input, #tiles, .ticker, #zoomed");
  lastClick = event.timeStamp;
  const isEarly = event.target.closest("[aria-disabled=true]") && event.target.closest("[data-answers]");
  if (!isRepeat && !isEarly) return;
  event.preventDefault();
  event.stopPropagation();
  if (isEarly && !isRepeat) say("That came before the photo was on show, and was ignored.");
}

addEventListener("click", guard, true);
