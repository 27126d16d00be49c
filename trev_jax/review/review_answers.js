// Each row's answers: from the page, from opened files and from this browser, which stores them.
// A trail lists the answers that a row has had, and ends with the one that counts: see trails.py.

// All but `history` is by a row's index in the data.
const state = {
  answers: {}, // Those given in this browser.
  history: [], // For Undo.
  filed: {}, // The answer that the row came with when this browser last saw it.
  opened: {}, // The answers in opened files, each as its trail and the name of its file.
  seen: {}, // How many of those there were when this browser answered.
  others: {}, // The cells to save of a row that only an opened file has.
  version: 1, // Of the saved file.
  savedRows: null, // How many rows the page had when it saved, if nothing has changed since.
};

// Storage is read before every change, since the page may be open in a second tab.
let isStored = true;
function stored(change = () => {}) {
  try {
    if (isStored) Object.assign(state, JSON.parse(localStorage.getItem(data.key)));
  } catch {
    isStored = false;
  }
  change();
  try {
    if (isStored) localStorage.setItem(data.key, JSON.stringify(state));
  } catch {
    isStored = false;
  }
}

function markChanged() {
  if (state.savedRows !== null) state.version += 1;
  state.savedRows = null;
}

const times = (trail, answer) => trail.filter((other) => other === answer).length;
const replaces = (later, earlier) =>
  later.length > earlier.length && earlier.every((answer) => times(earlier, answer) <= times(later, answer));
const newest = (said) => said.filter(({ trail }) => !said.some((other) => replaces(other.trail, trail)));
const extended = (trail, answer) => (trail.at(-1) === answer ? trail : [...trail, answer]);

function union(trails) {
  const all = [];
  for (const trail of trails) {
    for (const answer of trail) if (times(all, answer) < times(trail, answer)) all.push(answer);
  }
  return all;
}

function joined(trails, answer) {
  const all = union(trails);
  all.splice(all.lastIndexOf(answer), 1);
  return [...all, answer];
}

// If the row comes with another answer than it did, its file was changed since, and is the newer.
const isNewlyFiled = (row) => row.answer !== null && row.answer !== state.filed[indexOf(row)];

// The answers to a row that no other has replaced, each as its trail and where it is from.
function opinions(row) {
  const index = indexOf(row), own = isNewlyFiled(row) ? null : state.answers[index] ?? null;
  const before = row.trail ? [{ trail: row.trail, from: "an earlier file" }] : [];
  const opened = state.opened[index] ?? [];
  if (own === null) return newest([...before, ...opened]);
  const seen = newest([...before, ...opened.slice(0, state.seen[index] ?? 0)]).map(({ trail }) => trail);
  const agrees = seen.length && seen.every((trail) => trail.at(-1) === own);
  const trail = agrees ? joined(seen, own) : [...union(seen), own];
  return newest([...before, ...opened, { trail, from: "this browser" }]);
}

// Any firm answer settles a "can't tell", and a drop goes with "none of these".
// The answer is null if there is none, or a dispute.
function verdict(row) {
  const said = opinions(row), answers = new Set(said.map(({ trail }) => trail.at(-1)));
  const firm = [...answers].filter((answer) => isClass(answer) || answer === DROP || (answer === NO_CLASS && !answers.has(DROP)));
  const disputed = firm.length > 1 || (answers.has(DROP) && answers.has(KEEP));
  const answer = disputed ? null : firm[0] ?? (answers.has(UNCLEAR) ? UNCLEAR : null);
  return { said, disputed, answer };
}
const answerOf = (row) => verdict(row).answer;
const isOpen = (row) => answerOf(row) === null;
const isDisputed = (row) => indexOf(row) in state.opened && verdict(row).disputed;

// Without an answer, the row is skipped.
function record(row, answer) {
  const index = indexOf(row);
  stored(() => {
    state.history.push([index, state.answers[index] ?? null, state.seen[index] ?? 0]);
    if (answer === undefined) return;
    state.answers[index] = answer;
    if (state.opened[index]) state.seen[index] = state.opened[index].length;
    if (row.answer !== null) state.filed[index] = row.answer;
    markChanged();
  });
}

// Returns the index of the row, if there was a step to take back.
function takeBack() {
  let index;
  stored(() => {
    if (!state.history.length) return;
    const [last, answer, seen = 0] = state.history.pop();
    index = last;
    if (answer !== (state.answers[index] ?? null) || seen !== (state.seen[index] ?? 0)) markChanged();
    state.answers[index] = answer;
    if (index in state.seen) state.seen[index] = seen;
  });
  return index;
}

function takeFiled() {
  const fresh = rows.filter((row) => isNewlyFiled(row) && indexOf(row) in state.answers);
  const replaced = new Set(fresh.filter((row) => (state.answers[indexOf(row)] ?? row.answer) !== row.answer).map(indexOf));
  for (const row of fresh) {
    delete state.answers[indexOf(row)];
    state.filed[indexOf(row)] = row.answer;
  }
  // Undo must not bring back what the file has replaced.
  const settled = new Set(fresh.map(indexOf));
  state.history = state.history.filter(([index]) => !settled.has(index));
  if (state.savedRows !== rows.length) markChanged();
  if (replaced.size) warn(`The file's answers replace those that this browser had for index ${[...replaced].join(", ")}.`);
}

// The rows that are not up for judging: those of earlier rounds, and those only in opened files.
const otherRows = new Map();
function decidedRows() {
  for (const [index, saved] of Object.entries(state.others)) {
    const label = saved[data.header.indexOf("given_label")];
    const given = tags.length ? (label && setIn(label)) || -1 : classes.findIndex((_, n) => data.savedWords[n] === label);
    if (!otherRows.has(index)) otherRows.set(index, { saved, answer: null, given });
  }
  const inUse = (row) => state.opened[indexOf(row)] || indexOf(row) in state.answers;
  return [...data.earlier, ...[...otherRows.values()].filter(inUse)];
}
const allRows = () => [...rows, ...decidedRows()];
