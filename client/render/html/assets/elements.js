// Makes the page's elements. Strings become text nodes, and are never parsed as markup.
"use strict";

function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (name === "style") Object.assign(made.style, value);
    else if (value !== undefined && value !== false) made.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

// An attribute that is a function listens to the event of its name.
function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function percent(share) {
  return `${100 * share}%`;
}

function plural(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

// Of a group's many elements only one is a stop for Tab; the arrow keys reach the others.
function makeTabStop(group, chosen) {
  for (const stop of group.querySelectorAll('[tabindex="0"]')) stop.tabIndex = -1;
  chosen.tabIndex = 0;
}

// A listener that runs the action of a plain key.
function onKeys(actions) {
  return (event) => {
    if (!Object.hasOwn(actions, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key](event.target);
  };
}

