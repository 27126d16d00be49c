// Several tags a row. An answer is then the name of a set of tags, which is put together here.

const tagsOf = (name) => (name === NO_TAGS ? [] : name.startsWith("[") ? JSON.parse(name) : name.split(";"));

// As tag_sets.py spells it.
function setNamed(members) {
  const sorted = tags.filter((tag) => members.includes(tag));
  if (sorted.some((tag) => /;|^[[(]/.test(tag))) return JSON.stringify(sorted);
  return sorted.join(";") || NO_TAGS;
}

// The set that a cell of an opened file names, if all of its tags are known.
function setIn(cell) {
  const known = (part) => tags.find((tag) => tag === String(part).trim()) ?? tags.find((tag) => loose(tag) === loose(String(part)));
  const ways = [cell, cell.replace(/^'/, "")].flatMap((text) => [...";|,"].map((mark) => text.split(mark).filter((part) => part.trim())));
  try {
    if (cell.startsWith("[")) ways.unshift(JSON.parse(cell));
  } catch {
    // It may still be a tag that begins with a bracket.
  }
  const parts = [...ways, [cell]].find((way) => way.every(known));
  if (parts) return setNamed(parts.map(known));
  return /^(\(?no tags\)?|none( of (these|them|the above))?|no class)$/.test(loose(cell)) ? NO_TAGS : undefined;
}

// The tags that are ticked for the row on show. They start from its answer, or else its label.
let ticked = { row: null, members: [] };
function tickedFor(row) {
  if (ticked.row !== row) {
    const start = [row && answerOf(row), row?.given].find(isClass);
    ticked = { row, members: start ? tagsOf(start) : [] };
  }
  return ticked.members;
}

function toggle(tag) {
  const members = tickedFor(shown[place]);
  ticked.members = members.includes(tag) ? members.filter((other) => other !== tag) : [...members, tag];
}

function confirmTags() {
  decide(setNamed(tickedFor(shown[place])));
  ticked.row = null;
}

// What a suggestion changes, such as "+round −red".
function changes(row) {
  const given = tagsOf(row.given), suggested = tagsOf(row.suggested);
  return tags.filter((tag) => given.includes(tag) !== suggested.includes(tag)).map((tag) => `${given.includes(tag) ? "−" : "+"}${tag}`);
}

// Many tags show only those that matter to the row, and the others are found by typing.
const MOST_TAGS = 40;
function drawTags(row) {
  const members = tickedFor(row), named = [row?.given, row?.suggested].filter(isClass).flatMap(tagsOf);
  const listed = tags.filter((tag) => tags.length <= MOST_TAGS || members.includes(tag) || named.includes(tag));
  $("tags").replaceChildren(...listed.map((tag) => {
    const key = keys[tags.indexOf(tag)];
    const button = make("button", { onclick: () => act(() => toggle(tag)), disabled: !row }, ...(key ? [make("kbd", {}, key), " "] : []), make("bdi", {}, tag));
    button.setAttribute("aria-pressed", members.includes(tag));
    return button;
  }));
}
