// One screen shows at a time. Each is an entry in the browser's history, so that Back and Reload work.

export const screens = new EventTarget();
export let current = "loading";

// `shown` is what the screen needs to draw itself again.
export function showScreen(name, shown) {
  const isNew = name !== current && current !== "loading";
  history[isNew ? "pushState" : "replaceState"]({ name, shown }, "", `#${name}`);
  showCurrent();
}

export function showCurrent() {
  const { name = "label", shown } = history.state ?? {};
  current = name;
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== name;
  const inNavigation = name === "grid" ? "label" : name;
  for (const button of document.querySelectorAll("nav button")) button.ariaCurrent = button.dataset.screen === inNavigation;
  document.querySelector("dialog[open]")?.close();
  document.querySelector("main").scrollTop = 0;
  screens.dispatchEvent(new CustomEvent(name, { detail: shown }));
}

export const keepShown = (shown) => history.replaceState({ name: current, shown }, "");

addEventListener("popstate", () => current !== "loading" && showCurrent());
