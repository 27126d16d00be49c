// What all parts of the page share. The user's text only ever goes into text nodes.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const { rows, classes, tags, keys, blind, words, columns, noTags: NO_TAGS } = data;
// An answer is a class number, the name of a set of tags, or one of these. KEEP only says that a
// row is not to be dropped.
const DROP = -1, KEEP = -3, UNCLEAR = -4, NO_CLASS = -5;
const isClass = (answer) => typeof answer === "string" || (answer !== null && answer >= 0);
const wordFor = (answer) => (typeof answer === "string" ? answer : words[answer]);
const asText = (text) => (/^[=+\-@＝＋－＠]/.test(text) && Number.isNaN(Number(text)) ? `'${text}` : text);

const indexOf = (row) => row.saved[0];
const isFlagged = (row) => row.quality < 0.5;
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const named = (answer, className = "") => make("bdi", { className }, wordFor(answer));

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function warn(text) {
  Object.assign($("warning"), { textContent: text, hidden: !text });
}
