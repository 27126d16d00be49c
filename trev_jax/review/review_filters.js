// Narrowing the rows to one label, one confusion or one annotator.

// Many classes make thousands of confusions, which would slow the page.
const CONFUSIONS = 500;
const filters = blind ? {} : {
  "by-class": (row) => (tags.length ? tagsOf(row.given) : [classes[row.given]]),
  "by-confusion": (row) => tags.length ? changes(row) : [`${classes[row.given]} → ${words[row.suggested]}`],
  "by-annotator": (row) => row.annotators,
};

function filtered() {
  const chosenFilters = Object.entries(filters).filter(([id]) => $(id).value);
  return rows.filter((row) => chosenFilters.every(([id, valuesOf]) => valuesOf(row).includes($(id).value)));
}

function clearFilters() {
  for (const id of Object.keys(filters)) $(id).value = "";
}

// The flagged rows are counted apart from the others, since the report counts only those.
function filterOptions(id) {
  const counts = new Map();
  for (const row of rows) {
    for (const value of filters[id](row)) {
      if (!counts.has(value)) counts.set(value, { value, flagged: 0, others: 0 });
      counts.get(value)[isFlagged(row) ? "flagged" : "others"] += 1;
    }
  }
  const ranked = [...counts.values()].sort((a, b) => b.flagged - a.flagged || b.others - a.others);
  return ranked.slice(0, id === "by-confusion" ? CONFUSIONS : undefined).map(({ value, flagged, others }) => {
    const inReport = id === "by-class" ? data.flagged[classes.indexOf(value)] : flagged;
    const total = inReport > flagged ? ` of ${count(inReport)}` : "";
    return new Option(`${value} (${count(flagged)}${total} flagged${others ? `, ${count(others)} more` : ""})`, value);
  });
}

for (const id of Object.keys(filters)) {
  $(id).append(new Option("all", ""));
  for (const option of filterOptions(id)) $(id).append(option);
  $(id).parentElement.hidden = $(id).length === 1;
  // Each typed letter may change the choice. The filter keeps the keyboard until Enter or Escape,
  // since the rest of the word would answer rows.
  let isTyped = false;
  for (const type of ["pointerdown", "blur"]) $(id).addEventListener(type, () => (isTyped = false));
  $(id).onkeydown = (event) => {
    isTyped = true;
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    $(id).blur();
  };
  $(id).onchange = () => act(() => {
    show("rows");
    if (!isTyped) $(id).blur();
  });
}
