// One screen shows at a time.

export const screens = new EventTarget();
export let current = "loading";

export function showScreen(name) {
  current = name;
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== name;
  const inNavigation = name === "grid" ? "label" : name;
  for (const button of document.querySelectorAll("nav button")) button.ariaCurrent = button.dataset.screen === inNavigation;
  screens.dispatchEvent(new Event("shown"));
}
