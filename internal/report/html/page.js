"use strict";
const form = document.getElementById("filters");
const changes = [...document.querySelectorAll(".change")];
const texts = new Map();

function textOf(change) {
  if (!texts.has(change)) texts.set(change, change.textContent.toLowerCase());
  return texts.get(change);
}

function filter() {
  const chosen = form.elements;
  const words = chosen.text.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const change of changes) {
    const fits = (name) => !chosen[name].value || change.dataset[name].split(" ").includes(chosen[name].value);
    change.hidden = !(["environments", "risks", "action"].every(fits) &&
      (chosen.noise.checked || !("noise" in change.dataset)) &&
      words.every((word) => textOf(change).includes(word)));
  }
  chosen.count.value = `${changes.filter((change) => !change.hidden).length} of ${changes.length} distinct changes`;
}

// The filters live in the address too, so that a link can point at one environment or risk.
function remember() {
  history.replaceState(null, "", "#" + new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
}

function setOpen(open) {
  for (const change of changes) if (!change.hidden) change.open = open;
}

if (form) {
  const linked = new URLSearchParams(location.hash.slice(1));
  for (const name of ["text", "environments", "risks", "action"]) form.elements[name].value = linked.get(name) ?? "";
  form.elements.noise.checked = linked.has("noise");
  form.addEventListener("input", () => { filter(); remember(); });
  form.addEventListener("submit", (event) => event.preventDefault());
  document.getElementById("expand").addEventListener("click", () => setOpen(true));
  document.getElementById("collapse").addEventListener("click", () => setOpen(false));
  filter();
}
