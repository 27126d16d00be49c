// Moving through the rows, and what each key and button does.

const VIEWS = { rows: filtered, earlier: decidedRows, disputes: () => allRows().filter(isDisputed) };
let view = "rows", shown = rows, place = 0;

function show(name) {
  view = name;
  shown = VIEWS[name]();
  place = -1;
  advance();
}

// To the next row that needs an answer. Earlier answers are gone through one by one.
function advance() {
  const later = view === "earlier" ? place + 1 : shown.findIndex((row, at) => at > place && isOpen(row));
  const next = later >= 0 ? later : shown.findIndex(isOpen);
  place = next >= 0 ? next : shown.length;
}

function decide(answer) {
  if (!shown[place]) return;
  record(shown[place], answer);
  advance();
}

function undo() {
  const index = takeBack(), isIt = (row) => indexOf(row) === index;
  if (index === undefined) return;
  if (!shown.some(isIt)) {
    clearFilters();
    show(rows.some(isIt) ? "rows" : "earlier");
  }
  place = Math.max(shown.findIndex(isIt), 0);
}

function act(action) {
  const before = shown[place];
  action();
  $("search").value = "";
  search();
  draw();
  // On a phone, the buttons may be so far down that the next row would begin out of sight.
  if (shown[place] !== before && $("card").getBoundingClientRect().top < 0) $("card").scrollIntoView();
}

const actions = {
  c: () => decide(UNCLEAR),
  ...(tags.length ? { t: confirmTags } : { n: () => decide(NO_CLASS) }),
  s: () => decide(undefined),
  u: undo,
  arrowleft: () => (place = Math.max(place - 1, 0)),
  arrowright: () => (place = Math.min(place + 1, shown.length)),
};
if (!blind) {
  const give = (part) => () => (isClass(shown[place]?.[part]) || shown[place]?.[part] === NO_CLASS) && decide(shown[place][part]);
  Object.assign(actions, { a: give("suggested"), k: give("given"), d: () => decide(DROP) });
}
keys.forEach((key, number) => (actions[key] = () => (tags.length ? toggle(tags[number]) : decide(number))));

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  // On a keyboard for another script, the key in the letter's place serves.
  const key = /^[ -~]+$/.test(event.key) ? event.key.toLowerCase() : event.code.replace(/^(Key|Digit)/, "").toLowerCase();
  if (key === "/") $("search").focus();
  else if (!Object.hasOwn(actions, key)) return;
  else if (!event.repeat || key.startsWith("arrow")) act(actions[key]);
  event.preventDefault();
});
for (const button of $("actions").children) {
  button.onclick = () => act(actions[button.dataset.key] ?? (() => decide(Number(button.dataset.class))));
}
// After a click, the space bar is meant to scroll, and not to press the button again.
for (const part of [$("actions"), $("views"), $("whole"), $("save")]) part.onmouseup = () => document.activeElement.blur();
// A double click, or an Enter that is held down, would go on to answer a row that nobody has seen.
for (const [type, isRepeat] of [["click", (event) => event.detail > 1], ["keydown", (event) => event.repeat && event.key === "Enter"]]) {
  document.addEventListener(type, (event) => {
    if (!isRepeat(event) || !event.target.closest("button") || event.target.closest("#tags")) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);
}

for (const button of $("views").querySelectorAll("[data-view]")) button.onclick = () => act(() => show(button.dataset.view));
$("whole").onclick = () => {
  $("whole").textContent = $("example").classList.toggle("whole") ? "Show less" : "Show the whole row";
};
$("save").onclick = () => act(save);
$("open").onclick = () => $("files").click();
$("files").onchange = async () => {
  const said = [];
  for (const file of [...$("files").files]) said.push(await openFile(file));
  $("files").value = "";
  document.activeElement.blur();
  const disputed = VIEWS.disputes().length;
  act(() => show(disputed ? "disputes" : "rows"));
  warn([...said, ...(disputed ? [`The answers disagree on ${counted(disputed, "row")}.`] : [])].join(" "));
};
$("close").onclick = () => act(() => {
  closeFiles();
  show("rows");
  warn("");
});

// Another tab may have answered, also while this page lay in the browser's history.
for (const type of ["storage", "pageshow"]) {
  addEventListener(type, () => {
    stored();
    draw();
  });
}
act(() => {
  stored(takeFiled);
  show("rows");
});
