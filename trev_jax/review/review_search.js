// Finding a class or a tag by typing, or in the list of all.

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const choices = tags.length ? tags : [...classes.keys(), NO_CLASS, UNCLEAR];
const plainWords = new Map(choices.map((answer) => [answer, plain(wordFor(answer))]));
let matches = [], chosen = 0;

// The class that is typed in full comes first, then those that begin so, then the rest.
function search({ step = 0, all = false } = {}) {
  const exact = $("search").value.trim(), typed = plain(exact), parts = typed.split(/\s+/);
  const rank = (n) => [wordFor(n) === exact, plainWords.get(n) === typed, isClass(n) && plainWords.get(n).startsWith(typed), true].indexOf(true);
  if (!step) {
    matches = typed || all ? choices.filter((n) => parts.every((part) => plainWords.get(n).includes(part))) : [];
    matches.sort((a, b) => rank(a) - rank(b));
  }
  chosen = step && matches.length ? (chosen + step + matches.length) % matches.length : 0;
  const buttons = matches.map((answer, at) =>
    make("button", { className: at === chosen && (typed || step) ? "chosen" : "", onclick: () => pick(answer) }, named(answer)));
  $("matches").replaceChildren(...(typed && !matches.length ? [`No ${tags.length ? "tag" : "class"} has that name.`] : buttons));
  if (step) buttons[chosen]?.scrollIntoView({ block: "nearest" });
  else $("matches").scrollTop = 0;
}

function pick(answer) {
  // Where every answer is typed, the field keeps the keyboard.
  if (!blind || keys.length) $("search").blur();
  act(() => (tags.length ? toggle(answer) : decide(answer)));
}

$("all-classes").onclick = () => {
  const all = matches.length < choices.length;
  $("search").value = "";
  search({ all });
};
$("search").addEventListener("input", () => search());
$("search").addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "Enter" && $("matches").querySelector(".chosen")) pick(matches[chosen]);
  else if (event.key === "Escape") act(() => $("search").blur());
  else if (event.key === "ArrowDown" || event.key === "ArrowUp") search({ step: event.key === "ArrowDown" ? 1 : -1 });
  else return;
  event.preventDefault();
});
