// Opening files of answers, and saving one. A file is taken whole, or refused whole.

const normalised = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
const loose = (text) => text.normalize("NFC").trim().toLowerCase().replace(/\s+/g, " ");
const SPELLINGS = { [columns.drop]: ["drop", "dropped"] };
const spells = (header, name) => [normalised(name), ...(SPELLINGS[name] ?? [])].includes(normalised(header));

// A spreadsheet may have changed a name's case, or saved 07 as 7.
function answerNamed(cell) {
  const names = [data.savedWords, words].flatMap((spelled) => classes.map((_, number) => [spelled[number], number]));
  const equal = classes.flatMap((name, number) => (Number(name) === Number(cell) ? [number] : []));
  const found = names.find(([name]) => name === cell) ?? names.find(([name]) => loose(name) === loose(cell));
  if (found) return found[1];
  if (tags.length && setIn(cell)) return setIn(cell);
  if (/^can(['’]?t| ?not)[ _]tell$/.test(loose(cell))) return UNCLEAR;
  if (/^(none[ _]of[ _](these|them|the[ _]above)|no[ _]class)$/.test(loose(cell))) return NO_CLASS;
  return equal.length === 1 ? equal[0] : undefined;
}

// Gives a line's cell in a column. A file that shows examples may have any names among them.
function cellReader(header) {
  const showsExamples = header.some((name) => spells(name, columns.chance) || spells(name, columns.draw));
  const places = new Map();
  return (line, name) => {
    if (!places.has(name)) {
      const exact = showsExamples && (header.includes(name) || name === columns.drop);
      places.set(name, [...header.keys()].filter((at) => (exact ? header[at] === name : spells(header[at], name))));
    }
    return places.get(name).map((at) => line[at]?.trim()).find(Boolean) ?? "";
  };
}

// Label Studio has a line for each annotation, and a task's latest counts.
function latest(lines, cell) {
  const time = (line) => Date.parse(cell(line, "updated_at")) || 0, last = new Map();
  for (const line of lines) last.set(cell(line, "index"), Math.max(time(line), last.get(cell(line, "index")) ?? 0));
  return lines.filter((line) => time(line) === last.get(cell(line, "index")));
}

// Each answer in a file, with its row's index, and the cells to save if the page lacks that row.
async function answersIn(file) {
  const isHeader = (line) => line.some((name) => spells(name, "index")) && line.some((name) => spells(name, columns.answer) || spells(name, columns.drop));
  const [header, ...body] = await linesOf(file, isHeader).catch(() => null) ?? [];
  if (!header) throw new Error(`it is no table with the columns index and ${columns.answer}`);
  if (blind && header.includes("given_label")) throw new Error("it is from a review, which shows the labels");
  const cell = cellReader(header), isExport = header.includes("annotation_id");
  const answered = body.filter((line) => cell(line, columns.answer) || cell(line, columns.drop));
  const known = new Map([...rows, ...data.earlier].map((row) => [indexOf(row), row]));
  const numbers = new Map(Object.entries(words).map(([answer, word]) => [word, Number(answer)]));
  const meanings = new Map([...new Set(answered.map((line) => cell(line, columns.answer)))].map((typed) => [typed, answerNamed(typed)]));
  const draws = new Set(rows.map((row) => row.saved.at(-1)));

  const found = (isExport ? latest(answered, cell) : answered).flatMap((line) => {
    const index = cell(line, "index").replace(/\.0+$/, ""), row = known.get(index);
    const typed = cell(line, columns.answer), drop = loose(cell(line, columns.drop));
    const refuse = (problem) => {
      throw new Error(`index ${index} ${problem}`);
    };
    if (!/^\d+$/.test(index)) refuse("is no row's number");
    if (typed && meanings.get(typed) === undefined) refuse(`has "${typed}", which is not ${tags.length ? "made of known tags" : "a class"}`);
    if (drop && ![...data.yes, ...data.no].includes(drop)) refuse(`has "${drop}" in ${columns.drop}, and not yes or no`);
    if (blind && data.yes.includes(drop)) refuse("is dropped, and an audit needs an answer to every row");
    if (blind && (!row || (cell(line, columns.draw) && !draws.has(loose(cell(line, columns.draw)))))) refuse("is not from this page's sample");
    // In a folder, a picture's name serves as its key.
    const key = [columns.key, "file"].find((name) => data.header.includes(name));
    const own = row?.saved[data.header.indexOf(key)];
    if (own && cell(line, key) && loose(cell(line, key)) !== loose(own)) refuse("is another example there, so the file is from other data");

    let trail;
    try {
      trail = JSON.parse(cell(line, columns.trail) || "[]").map((word) => numbers.get(word) ?? (tags.length ? setIn(word) : undefined)).filter((answer) => answer !== undefined);
    } catch {
      refuse(`has text in ${columns.trail} that trev did not write`);
    }
    const answers = [...(typed ? [meanings.get(typed)] : []), ...(data.yes.includes(drop) ? [DROP] : [])];
    const saved = row ? null : cellsToSave((name) => cell(line, name), index, isExport);
    return (answers.length ? answers : blind ? [] : [KEEP]).map((answer) => ({ index, saved, trail: extended(trail, answer) }));
  });
  return { found, isAudit: header.includes(columns.draw) };
}

function cellsToSave(cell, index, isExport) {
  // label_issues.csv has the corrected label in place of the given one. Label Studio has its own id.
  const blank = [columns.answer, columns.drop, ...(cell("label_quality") ? ["given_label"] : []), ...(isExport ? ["id"] : [])];
  return data.header.map((name, at) => (at === 0 ? index : blank.includes(name) ? "" : asText(cell(name))));
}

const suffix = () => (state.version > 1 ? `_v${state.version}` : "");
const versioned = (text) => text.replaceAll(data.version, suffix());

// Returns what to tell the user.
async function openFile(file) {
  let found, isAudit;
  try {
    ({ found, isAudit } = await answersIn(file));
  } catch (error) {
    return `${file.name} was not opened: ${error.message}.`;
  }
  stored(() => {
    for (const { index, saved, trail } of found) {
      const said = (state.opened[index] ??= []);
      if (!said.some((other) => other.from === file.name && JSON.stringify(other.trail) === JSON.stringify(trail))) said.push({ trail, from: file.name });
      if (saved) state.others[index] ??= saved;
    }
    markChanged();
    if (file.name === versioned(data.steps.saved_as)) state.version += 1;
  });
  const hint = isAudit && !blind ? " It is an audit, which counts as one only if it is given as --audit too." : "";
  return `${file.name} has ${counted(new Set(found.map(({ index }) => index)).size, "answer")}.${hint}`;
}

function closeFiles() {
  stored(() => {
    Object.assign(state, { opened: {}, seen: {}, history: state.history.map((step) => step.slice(0, 2)) });
    markChanged();
  });
}

// A row in dispute gets a line for each side, so that none is lost.
function savedLines(row) {
  const { said, answer } = verdict(row), trails = said.map(({ trail }) => trail);
  const kept = answer === null ? trails : [joined(trails, answer)];
  return (blind && !kept.length ? [[]] : kept).map((trail) => {
    const last = trail.at(-1), cells = Object.fromEntries(data.header.map((name, at) => [name, row.saved[at]]));
    cells[columns.answer] = isClass(last) || last === UNCLEAR || last === NO_CLASS ? (typeof last === "string" ? asText(last) : data.savedWords[last]) : "";
    cells[columns.drop] = last === DROP ? "yes" : last === KEEP ? "no" : "";
    cells[columns.trail] = trail.length > 1 || row.trail ? JSON.stringify(trail.map(wordFor)) : "";
    return cells;
  });
}

function save() {
  stored();
  const lines = [...decidedRows(), ...rows].flatMap(savedLines);
  if (!lines.length) return warn("There is nothing to save yet.");
  // trev goes by an id if there is one, and an opened file may have had none.
  const optional = ["given_label", columns.answer, columns.drop, columns.key];
  const header = data.header.filter((name) => optional.includes(name) || lines.every((line) => line[name]));
  if (lines.some((line) => line[columns.trail])) header.push(columns.trail);
  const quoted = (cell) => `"${cell.replaceAll('"', '""')}"`;
  const text = [header, ...lines.map((line) => header.map((name) => line[name]))].map((cells) => cells.map(quoted).join(",") + "\r\n");
  // With the byte-order mark, Excel reads it as UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", text.join("")], { type: "text/csv" }));
  make("a", { href, download: versioned(data.steps.saved_as) }).click();
  stored(() => (state.savedRows = rows.length));

  const disputed = allRows().filter(isDisputed).length, open = blind ? rows.filter(isOpen).length : 0;
  if (disputed) warn(`Saved, but the answers to ${counted(disputed, "row")} still disagree, and trev will refuse them.`);
  else warn(open ? `Saved, but ${counted(open, "row")} ${open === 1 ? "has" : "have"} no answer yet, and an audit needs them all.` : "");
}
