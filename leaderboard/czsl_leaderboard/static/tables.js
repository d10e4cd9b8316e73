// Sorts and filters each [data-view], and stores the view state in the URL.
// Sorting stays within a group, and a variant stays under its method.
"use strict";

const INITIAL_ROW_LIMIT = 150;  // More rows would make sorting visibly slow.
const MISSING_LABEL = "(none)";

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function readGroups(table) {
  return [...table.tBodies].map((body) => {
    const [title, ...rows] = body.rows;
    const methods = [];
    for (const row of rows) {
      const entry = { row, searchText: row.querySelector("th").textContent.toLowerCase() };
      if (row.classList.contains("variant")) methods.at(-1).variants.push(entry);
      else methods.push({ ...entry, variants: [] });
    }
    return { body, title, methods, facets: JSON.parse(body.dataset.facets) };
  });
}

function makeForm(groups) {
  const search = createElement("input", { type: "search", name: "q" });
  const form = createElement("form", { role: "search" }, createElement("label", {}, "Method", search));
  for (const name of ["backbone", "tuning", "semantics", "filter", "tag", "transductive", "origin"]) {
    const values = [...new Set(groups.map((group) => group.facets[name] || MISSING_LABEL))].sort();
    if (values.length < 2) continue;
    const options = [new Option("all", ""), ...values.map((value) => new Option(value, value))];
    form.append(createElement("label", {}, name, createElement("select", { name }, ...options)));
  }
  if (groups.some((group) => group.methods.some((method) => method.variants.length))) {
    const checkbox = createElement("input", { type: "checkbox", name: "headlines" });
    form.append(createElement("label", { className: "check" }, checkbox, "Hide variants"));
  }
  return form;
}

function sortEntries(entries, header, ascending) {
  if (!header) return entries;
  const byName = header.dataset.key === "method";
  const keyed = entries.map((entry) => {
    const key = byName ? entry.searchText : parseFloat(entry.row.cells[header.cellIndex].textContent);
    return { entry, key, isMissing: Number.isNaN(key) };
  });
  const sign = ascending ? 1 : -1;
  keyed.sort((a, b) => a.isMissing - b.isMissing || sign * ((a.key > b.key) - (a.key < b.key)));
  return keyed.map(({ entry }) => entry);
}

function initSection(section) {
  const prefix = section.dataset.view;
  const table = section.querySelector("table");
  const groups = readGroups(table);
  const form = makeForm(groups);
  const controls = [...form.elements];
  const countOutput = form.appendChild(createElement("output", { className: "quiet" }));
  const moreButton = createElement("button", { className: "more", type: "button" }, "Show all rows");
  const headers = [...table.querySelectorAll("[data-key]")];
  const urlParams = new URLSearchParams(location.search);
  const view = Object.fromEntries(
    ["sort", "order", ...controls.map((control) => control.name)].map((key) => [key, urlParams.get(prefix + key) ?? ""]),
  );
  let limit = INITIAL_ROW_LIMIT;

  function getMatchingRows(group, header) {
    const matchesFacets = controls.every(
      ({ name, type }) => type !== "select-one" || ["", group.facets[name] || MISSING_LABEL].includes(view[name]),
    );
    const matchesQuery = (entry) => entry.searchText.includes(view.q.trim().toLowerCase());
    const applySort = (entries) => sortEntries(entries, header, view.order === "asc");
    return applySort(matchesFacets ? group.methods : [])
      .map((method) => [method, ...(view.headlines ? [] : applySort(method.variants.filter(matchesQuery)))])
      .filter((entries) => entries.length > 1 || matchesQuery(entries[0]))
      .map((entries) => entries.map((entry) => entry.row));
  }

  function renderRows() {
    const header = headers.find((cell) => cell.dataset.key === view.sort);
    for (const cell of headers) {
      cell.ariaSort = cell === header ? (view.order === "asc" ? "ascending" : "descending") : null;
    }
    const matches = groups.map((group) => getMatchingRows(group, header));
    const total = matches.flat(2).length;
    const rowsPerMethod = total > limit ? Math.ceil(limit / matches.flat().length) : total;
    const visibleRows = [];
    groups.forEach((group, index) => {
      const remaining = Math.max(limit - visibleRows.length, 0);
      const rows = matches[index].flatMap((methodRows) => methodRows.slice(0, rowsPerMethod)).slice(0, remaining);
      group.body.replaceChildren(group.title, ...rows);
      group.body.hidden = !rows.length;
      visibleRows.push(...rows);
    });
    moreButton.hidden = visibleRows.length === total;
    countOutput.value = `${moreButton.hidden ? "" : `${visibleRows.length} of `}${total} row${total === 1 ? "" : "s"}`;
    section.visibleRows = visibleRows;
    section.dispatchEvent(new Event("rowschange"));
  }

  function updateView(changes) {
    Object.assign(view, changes);
    const url = new URL(location);
    for (const [key, value] of Object.entries(view)) {
      if (value) url.searchParams.set(prefix + key, value);
      else url.searchParams.delete(prefix + key);
    }
    history.replaceState(null, "", url);
    renderRows();
  }

  for (const control of controls) {
    const isCheckbox = control.type === "checkbox";
    control[isCheckbox ? "checked" : "value"] = view[control.name];
    control.oninput = () => updateView({ [control.name]: isCheckbox ? (control.checked ? "1" : "") : control.value });
  }
  for (const header of headers) {
    const { key } = header.dataset;
    const button = createElement("button", { type: "button" }, ...header.childNodes);
    button.onclick = () => {
      const ascending = view.sort === key ? view.order !== "asc" : key === "method";
      updateView({ sort: key, order: ascending ? "asc" : "" });
    };
    header.append(button);
  }
  moreButton.onclick = () => {
    limit = Infinity;
    renderRows();
  };
  form.onsubmit = (event) => event.preventDefault();
  section.prepend(form);
  section.append(moreButton);
  renderRows();
}

document.querySelectorAll("[data-view]").forEach(initSection);
