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
function runDetails(place, score = "") {
  const { run_id, status, after, ...record } = runs[place];
  const summary = element("summary", [run_id, score || status].join(" · "));
  summary.classList.toggle("warned", "warnings" in record);
  const details = element("details", summary);
  details.classList.toggle("failed", status === "failed" || status === "crashed");
  const fill = () => {
    const list = element("dl");
    for (const [key, value] of Object.entries(record).filter(([, value]) => value !== "")) {
      list.append(element("dt", key.replace("_", " ")), element("dd", ...pairs(value)));
    }
    if (after.length) list.append(element("dt", "rests on"), element("dd", ...after.map((each) => runDetails(each))));
    details.append(list);
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

function show(title, places, scores = [], introduction = []) {
  const records = places.map((place, n) => runDetails(place, scores[n]));
  if (records.length === 1) records[0].open = true;
  dialog.querySelector("div").replaceChildren(element("h3", title), ...introduction, ...records);
  dialog.showModal();
}

// As one word of a shell.
const quoted = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`);

function command(text) {
  const copy = element("button", "Copy");
  copy.addEventListener("click", async () => {
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  });
  // A page that is served over plain HTTP has no clipboard.
  return element("pre", navigator.clipboard ? copy : "", element("code", text));
}

function showCell(button) {
  const id = button.dataset.cell;
  const [how, places, scores] = cells[id];
  const commands = ["explain", "rerun"].map((verb) => command(`calibrant ${verb} ${quoted(id)} --study ${study}`));
  show(id, places, scores, [element("p", element("b", button.textContent), `: ${how}.`), ...commands]);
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
});

// Not on a click, which a selection that is dragged out of the dialog also makes.
dialog.addEventListener("pointerdown", ({ target, offsetX, offsetY }) => {
  const isOutside = Math.min(offsetX, offsetY, dialog.offsetWidth - offsetX, dialog.offsetHeight - offsetY) < 0;
  if (target === dialog && isOutside) dialog.close();
});
