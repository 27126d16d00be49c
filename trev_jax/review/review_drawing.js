// Drawing the page: the row at `place` among those `shown`, and what surrounds it.

const QUEUE = 11, BRIEF = 26;
const bold = (answer, className) => make("b", {}, named(answer, className));

// Where room is short, a long class loses the first words that it shares with the other one.
function brief(number, other) {
  const name = number === DROP ? "" : wordFor(number) ?? "";
  if (name.length <= BRIEF) return name;
  const differs = name.split("").findIndex((letter, at) => letter !== classes[other]?.[at]);
  const start = name.slice(0, differs).search(/[^\s/>_.:-]*$/), rest = [...name.slice(start)];
  return `${start ? "…" : ""}${rest.slice(0, BRIEF).join("")}${rest.length > BRIEF ? "…" : ""}`;
}
const briefs = (row) => ({
  given: brief(row?.given, row?.suggested),
  suggested: tags.length && row?.suggested ? brief(changes(row).join(" ")) : brief(row?.suggested, row?.given),
});

function outcome(row) {
  const answer = answerOf(row);
  if (answer === DROP) return ["✓ dropped"];
  return [blind || !isClass(answer) ? "✓ " : answer === row.given ? "✓ kept " : "✓ changed to ", named(answer)];
}

function example(row) {
  if (!row.cells) return [make("p", { className: "quiet" }, `This page does not hold the example. It has index ${indexOf(row)} in the data.`)];
  const parts = row.pictures.map((src) => make("img", { src, alt: "The picture to judge" }));
  if (row.cells.length === 1) return [...parts, make("blockquote", { dir: "auto" }, row.cells[0][1])];
  const cells = row.cells.map(([name, cell]) => make("div", {}, make("dt", {}, name), make("dd", { dir: "auto" }, cell)));
  return cells.length ? [...parts, make("dl", {}, ...cells)] : parts;
}

function queued(row, at) {
  const [given, suggested] = Object.entries(briefs(row)).map(([className, name]) => make("bdi", { className }, name));
  const hint = row.suggested === undefined ? [`row ${count(at + 1)}`] : [given, " → ", suggested];
  const text = (row.cells ?? []).slice(0, 8).map(([, cell]) => cell.slice(0, 80)).join(" · ");
  const lines = make("div", {},
    isDisputed(row) ? make("p", { className: "given" }, "The answers disagree")
      : isOpen(row) ? make("p", {}, ...hint) : make("p", { className: "done" }, ...outcome(row)),
    make("p", { className: "quiet", dir: "auto" }, text));
  const picture = (row.pictures ?? []).slice(0, 1).map((src) => make("img", { src, alt: "" }));
  const button = make("button", { onclick: () => act(() => (place = at)) }, ...picture, lines);
  if (at === place) button.setAttribute("aria-current", "true");
  const isFirstUnflagged = view === "rows" && at > 0 && isFlagged(shown[at - 1]) && !isFlagged(row);
  return make("li", {}, isFirstUnflagged ? make("p", { id: "flags-end" }, "The flagged rows end here") : "", button);
}

function question(row) {
  const label = isClass(row.given) ? ["Labelled ", bold(row.given, "given")] : [];
  if (isDisputed(row)) return [...label, label.length ? ". " : "", "The answers disagree. Choose one, or give another."];
  if (!isOpen(row)) return [...(answerOf(row) === row.given || !label.length ? [] : [...label, " "]), ...outcome(row)];
  if (row.suggested === undefined) return label.length ? label : [tags.length ? "Which tags does it truly have?" : "What is its true class?"];
  return [...label, isFlagged(row) ? ", but it looks like " : ". If that is wrong, it may be ", bold(row.suggested, "suggested")];
}

function sides(row) {
  const { said, disputed } = verdict(row), sources = new Map();
  for (const { trail, from } of disputed ? said : []) sources.set(trail.at(-1), [...(sources.get(trail.at(-1)) ?? []), from]);
  return [...sources].map(([answer, from]) => make("button",
    { onclick: () => act(() => decide(answer === KEEP ? row.given : answer)), disabled: answer === KEEP && !isClass(row.given) },
    bold(answer), make("span", { className: "quiet" }, ` in ${from.join(", ")}`)));
}

function remarks(row) {
  if (blind) return [];
  const origin = row.audited ? "From the audit. Change it only if it was a slip: the intervals rest on answers given blind"
    : row.trail ? "From an earlier round" : "From an opened file";
  if (!row.remarks) return [origin, `index ${indexOf(row)}`];
  // A small chance rests on the model alone, and would read as a promise that the label is right.
  const chance = Math.min(Math.round(100 * (1 - row.quality)), 99);
  return [isFlagged(row) ? `${chance}% likely wrong` : "Not flagged, but worth a look", ...row.remarks, `index ${indexOf(row)}`];
}

function position() {
  const flagged = view === "rows" ? shown.filter(isFlagged).length : 0;
  if (place < flagged) return `Flagged row ${count(place + 1)} of ${count(flagged)}`;
  const where = `${count(place + 1 - flagged)} of ${count(shown.length - flagged)}`;
  return flagged ? `The flagged rows have ended. This is ${where} more.` : `Row ${where}`;
}

function ending(open, disputed) {
  if (view === "rows" && !rows.length) return "There is no row to check.";
  if (!shown.length) return "No row matches.";
  if (disputed) return `That was the last row here. The answers to ${counted(disputed, "row")} still disagree.`;
  return open ? "That was the last row here." : "All are judged. Save your answers.";
}

function drawViews(disputed) {
  const sizes = { rows: rows.length, earlier: decidedRows().length, disputes: disputed };
  for (const button of $("views").querySelectorAll("[data-view]")) {
    const name = button.dataset.view;
    button.lastChild.textContent = count(sizes[name]);
    button.setAttribute("aria-pressed", name === view);
    button.hidden = name !== view && name !== "rows" && !sizes[name];
  }
  $("close").hidden = !Object.keys(state.opened).length;
  $("views").hidden = $("close").hidden && view === "rows" && !sizes.earlier && !disputed;
  if (!blind) $("filters").hidden = view !== "rows" || !rows.length;
}

function drawActions(row) {
  const lacks = { a: row?.suggested === undefined, k: !isClass(row?.given) };
  for (const button of $("actions").children) {
    const { key } = button.dataset;
    button.disabled = key === "u" ? !state.history.length : !row || Boolean(lacks[key]);
  }
  for (const [id, name] of Object.entries(blind ? {} : briefs(row))) $(id).textContent = name;
}

function draw() {
  const row = shown[place], open = rows.filter(isOpen).length, disputed = allRows().filter(isDisputed).length;
  const flagged = shown.filter(isFlagged).length;
  const both = flagged && flagged < shown.length ? `${count(flagged)} flagged and ${count(shown.length - flagged)} more` : count(shown.length);
  const matching = view === "rows" && shown.length < rows.length ? `, and ${both} match the filters` : "";
  $("progress").textContent = `${count(rows.length - open)} of ${count(rows.length)} judged${matching}`;
  $("position").textContent = row ? position() : "";
  $("position").classList.toggle("past", view === "rows" && Boolean(row) && isFlagged(shown[0]) && !isFlagged(row));
  $("example").replaceChildren(...(row ? example(row) : [make("blockquote", {}, ending(open, disputed))]));
  $("example").scrollTop = 0;
  $("whole").hidden = !$("example").classList.contains("whole") && $("example").scrollHeight <= $("example").clientHeight;
  $("question").replaceChildren(...(row ? question(row) : []));
  $("sides").replaceChildren(...(row ? sides(row) : []));
  $("remarks").textContent = row ? remarks(row).join(" · ") : "";
  drawViews(disputed);
  drawActions(row);
  if (tags.length) drawTags(row);
  const first = Math.max(Math.min(place - 3, shown.length - QUEUE), 0);
  $("queue").replaceChildren(...shown.slice(first, first + QUEUE).map((other, at) => queued(other, first + at)));
  for (const name of document.querySelectorAll(".saved-as")) name.textContent = versioned(data.steps.saved_as);
  $("commands").replaceChildren(...data.steps.commands.map((command) => make("pre", {}, versioned(command))));
  $("unstored").hidden = isStored;
}
