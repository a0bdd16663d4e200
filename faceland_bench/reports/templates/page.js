// The theme, the tabs of tracks, sorting, and picking out a curve. A page reads well without them.
"use strict";

const root = document.documentElement;
const darkSystem = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : darkSystem.matches);

// A browser may refuse storage. The choice then lasts for one page.
try {
  const chosen = localStorage.getItem("fbench-theme");
  if (chosen) root.dataset.theme = chosen;
} catch {}

function setUpTheme(button) {
  const label = () => (button.textContent = isDark() ? "Light theme" : "Dark theme");
  button.addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    label();
    try {
      localStorage.setItem("fbench-theme", root.dataset.theme);
    } catch {}
  });
  darkSystem.addEventListener("change", label);
  label();
  button.hidden = false;
}

function setUpTabs(tracks) {
  const panels = [...tracks.querySelectorAll(".track")];
  if (panels.length < 2) return;
  const list = document.createElement("div");
  list.setAttribute("role", "tablist");
  list.setAttribute("aria-label", "Tracks");
  const tabs = panels.map((panel) => {
    const tab = list.appendChild(document.createElement("button"));
    const heading = panel.querySelector("h3");
    const count = document.createElement("span");
    count.textContent = panel.dataset.count;
    tab.append(heading.textContent, " ", count);
    tab.id = `${panel.id}-tab`;
    tab.setAttribute("role", "tab");
    tab.setAttribute("aria-controls", panel.id);
    panel.setAttribute("role", "tabpanel");
    panel.setAttribute("aria-labelledby", tab.id);
    heading.hidden = true;
    return tab;
  });
  const select = (chosen) =>
    tabs.forEach((tab, place) => {
      tab.setAttribute("aria-selected", place === chosen);
      tab.tabIndex = place === chosen ? 0 : -1;
      panels[place].hidden = place !== chosen;
    });
  const choose = (place) => {
    select(place);
    tabs[place].focus();
    history.replaceState(null, "", `#${panels[place].id}`);
  };
  tabs.forEach((tab, place) => {
    tab.addEventListener("click", () => choose(place));
    tab.addEventListener("keydown", (event) => {
      const next = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: -1 }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      choose((next + tabs.length) % tabs.length);
    });
  });
  const named = () => panels.findIndex((panel) => `#${panel.id}` === location.hash);
  addEventListener("hashchange", () => named() >= 0 && select(named()));
  select(Math.max(0, named()));
  tracks.prepend(list);
}

// The first press puts the best figure first, and the next reverses that.
function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const reversed = { ascending: "descending", descending: "ascending" };
  const direction = reversed[header.getAttribute("aria-sort")] || header.dataset.first || "ascending";
  const sign = direction === "ascending" ? 1 : -1;
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction);
  const order = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
    if (!header.dataset.first) {
      return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    }
    const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.value));
    // Rows without a value stay last in both directions.
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
  };
  body.append(...[...body.rows].sort(order));
}

function setUpLegend(chart) {
  const pick = (event) => {
    const item = event.type.endsWith("out") ? null : event.target.closest("[data-series]");
    for (const series of chart.querySelectorAll("g[data-series]")) {
      series.classList.toggle("faded", item !== null && series.dataset.series !== item.dataset.series);
    }
  };
  for (const type of ["mouseover", "mouseout", "focusin", "focusout"]) chart.addEventListener(type, pick);
}

addEventListener("DOMContentLoaded", () => {
  setUpTheme(document.getElementById("theme"));
  document.querySelectorAll(".tracks").forEach(setUpTabs);
  document.querySelectorAll(".drawing").forEach(setUpLegend);
  for (const button of document.querySelectorAll("thead button")) {
    button.addEventListener("click", () => sortBy(button.parentElement));
  }
});
