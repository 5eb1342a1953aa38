"use strict";
const PAGE = 250; // rules laid out at a time, which keeps typing quick
const byId = (id) => document.getElementById(id);
const [search, status, origin, more] = ["search", "status", "origin", "more"].map(byId);
const verdicts = [...document.querySelectorAll("#funnel input")];
const rules = [...byId("rules").children].map((element) => ({
  element,
  ...element.dataset,
  text: `${element.firstElementChild.textContent} ${element.id.replace("rule-", "")}`.toLowerCase(),
}));
let matching = rules;
let limit = PAGE;

function show() {
  const visible = new Set(matching.slice(0, limit));
  for (const rule of rules) {
    if (rule.element.hidden === visible.has(rule)) rule.element.hidden = !visible.has(rule);
  }
  more.hidden = matching.length <= limit;
  more.textContent = `Show more (${(matching.length - limit).toLocaleString("en")} left)`;
  byId("shown").value = `${matching.length.toLocaleString("en")} of ${rules.length.toLocaleString("en")}`;
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const ticked = verdicts.filter((box) => box.checked).map((box) => box.value);
  matching = rules.filter(
    (rule) =>
      (!ticked.length || ticked.includes(rule.verdict)) &&
      rule.status.includes(status.value) &&
      (!origin.value || rule.origin === origin.value) &&
      words.every((word) => rule.text.includes(word)),
  );
  limit = PAGE;
  show();
}

function clear() {
  search.value = status.value = origin.value = "";
  for (const box of verdicts) box.checked = false;
  filter();
}

function focusOn(index) {
  if (!matching[index]) return;
  if (index >= limit) {
    limit = index + PAGE;
    show();
  }
  matching[index].element.firstElementChild.focus();
}

function move(step) {
  focusOn(Math.max(0, matching.findIndex((rule) => rule.element.contains(document.activeElement)) + step));
}

function followLink() {
  const rule = rules.find(({ element }) => `#${element.id}` === location.hash);
  if (!rule) return;
  if (!matching.includes(rule)) clear();
  rule.element.open = true;
  focusOn(matching.indexOf(rule));
}

function centreTrees({ target }) {
  for (const figure of target.querySelectorAll("figure")) {
    figure.scrollLeft = (figure.scrollWidth - figure.clientWidth) / 2;
  }
}

const KEYS = { "/": () => search.focus(), j: () => move(1), k: () => move(-1), Escape: clear };
const KEYS_IN_SEARCH = { Enter: () => focusOn(0), ArrowDown: () => focusOn(0), Escape: clear };

addEventListener("keydown", (event) => {
  const action = (event.target === search ? KEYS_IN_SEARCH : KEYS)[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.target.tagName === "SELECT") return;
  event.preventDefault();
  action();
});
addEventListener("toggle", centreTrees, { capture: true });
addEventListener("input", filter);
addEventListener("hashchange", followLink);
more.addEventListener("click", () => focusOn(limit));
byId("theme").addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = dark ? "light" : "dark";
});
filter();
byId("rules").classList.add("paged");
followLink();
