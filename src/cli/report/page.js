"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const search = document.getElementById("search");
const branches = all(".branch");

function hasRank(set, rank) {
  return set.split(" ")[0].split(",").some((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return first <= rank && rank <= last;
  });
}

// A number is a rank. Anything else is looked for in names, paths and hosts.
function matches(element, query) {
  if (!/^\d+$/.test(query))
    return (element.textContent + " " + element.title).toLowerCase().includes(query);
  if (element.matches("tr")) return element.firstChild.textContent === query;
  const set = element.textContent.replace(/^(rank|\d+ ranks,) /, "");
  return !element.matches(".frame") && hasRank(set, Number(query));
}

function filter() {
  const query = search.value.trim().toLowerCase();
  const hits = query ? all(".frame, .set, .cause").filter((e) => matches(e, query)) : [];
  all(".hit").forEach((element) => element.classList.remove("hit"));
  branches.forEach((branch) => (branch.hidden = query !== ""));
  for (const hit of hits) {
    hit.classList.add("hit");
    const own = hit.closest(".branch");
    if (hit.matches(".frame")) all(".branch", own).forEach((below) => (below.hidden = false));
    for (let above = own; above; above = above.parentElement.closest(".branch")) {
      above.hidden = false;
      above.open = true;
    }
  }
  all(".failure").forEach((part) => (part.hidden = all(".branch", part).every((b) => b.hidden)));
  all("tbody tr").forEach((row) => (row.hidden = query !== "" && !matches(row, query)));
  document.getElementById("found").textContent =
    query && `${hits.length} ${hits.length === 1 ? "match" : "matches"}`;
}

search.addEventListener("input", filter);
for (const [id, open] of [["unfold", true], ["fold", false]])
  document.getElementById(id).addEventListener("click", () => {
    branches.forEach((branch) => (branch.open = open));
  });
