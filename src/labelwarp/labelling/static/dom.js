// Names come from the user's files, so they only ever enter the page as text nodes.

export const byId = (id) => document.getElementById(id);
export const isMultiLabel = () => document.body.classList.contains("multi-label");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, thing, things = `${thing}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? thing : things}`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// One that gives an answer.
export function keyedButton(text, key, onclick) {
  const button = element("button", { onclick }, `${text} `, element("kbd", {}, key.toUpperCase()));
  Object.assign(button.dataset, { key, answers: "" });
  return button;
}

export const photo = (id, size, alt = "", loading = "eager") => element("img", { loading, src: `photo/${size}/${id}`, alt });

export function examples(found) {
  const shown = found.map(({ id, labelled }) => {
    const caption = labelled ? [] : [element("small", {}, "model's guess")];
    return element("span", { className: "example" }, photo(id, "small"), ...caption);
  });
  const blank = element("span", { className: "example" }, element("small", {}, "no example"));
  return element("span", { className: "examples" }, ...(shown.length ? shown : [blank]));
}

export const className = ({ title, trail }) =>
  element("span", { className: "name" }, element("b", {}, title), element("small", {}, trail.join(" › ")));
