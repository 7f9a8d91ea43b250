// Sorts a table by a click on a heading, and opens the provenance of a cell or a run.
const { study, cells, runs } = JSON.parse(document.getElementById("provenance").textContent);
const dialog = document.querySelector("dialog");

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children); // strings stay text
  return made;
}

function pairs(value) {
  if (typeof value !== "object") return [String(value)];
  const text = (item) => (typeof item === "string" ? item : JSON.stringify(item));
  return Object.entries(value).map(([key, item]) => element("div", element("b", key), " " + text(item)));
}

// A run's record, and inside it those of the runs before it. They are built as they are opened.
function runDetails(place) {
  const { run_id, status, after, ...record } = runs[place];
  const details = element("details", element("summary", `${run_id} · ${status}`));
  details.classList.toggle("failed", status === "failed" || status === "crashed");
  const fill = () => {
    const list = element("dl");
    for (const [key, value] of Object.entries(record).filter(([, value]) => value !== "")) {
      list.append(element("dt", key.replace("_", " ")), element("dd", ...pairs(value)));
    }
    if (after.length) list.append(element("dt", "rests on"), element("dd", ...after.map(runDetails)));
    details.append(list);
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

function show(title, places, ...introduction) {
  const records = places.map(runDetails);
  if (records.length === 1) records[0].open = true;
  dialog.querySelector("div").replaceChildren(element("h3", title), ...introduction, ...records);
  dialog.showModal();
}

// As one word of a shell.
const quoted = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`);

function showCell(button) {
  const id = button.dataset.cell;
  const [how, places] = cells[id];
  const commands = ["explain", "rerun"].map((verb) => `calibrant ${verb} ${quoted(id)} --study ${study}`);
  const value = element("p", element("b", button.textContent), `: ${how}.`);
  show(id, places, value, element("pre", commands.join("\n")));
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) => parseFloat(text(row).replace(/^inf/, "Infinity"));
  const byText = (a, b) => sign * text(a).localeCompare(text(b), "en", { numeric: true });
  const byNumber = (a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b)) || 0;
  body.append(...[...body.rows].sort(heading.classList.contains("number") ? byNumber : byText));
  body.classList.add("sorted");
}

document.addEventListener("click", ({ target }) => {
  const { cell, run, stage } = target.dataset;
  const where = (test) => [...runs.keys()].filter((place) => test(runs[place]));
  if (cell) showCell(target);
  else if (run) show(run, where((each) => each.run_id === run));
  else if (stage) show(stage, where((each) => each.stage === stage));
  else if (target.closest("th")) sortBy(target.closest("th"));
  else if (target === dialog) dialog.close();
});
