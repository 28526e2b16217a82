// Which episodes match. The state is the address's query, so that any view can be linked to.

const same = (name) => (row, value) => row[name] === value;
const named = (values) => [...new Set(values)].map((value) => [value, words(value)]);
const verbatim = (values) => [...new Set(values)].map((value) => [value, value]);
const gradeOf = ({ correct }) => (correct === null ? "unscored" : correct ? "correct" : "wrong");
const outcomes = (rows) => rows.map((row) => row.outcome).filter((outcome) => outcome !== "answered").sort();

const FILTERS = {
  arm: { all: "All arms", options: ({ arms }) => verbatim(arms.keys()), test: same("arm") },
  domain: { all: "All domains", options: ({ rows }) => verbatim(rows.map((row) => row.domain)), test: same("domain") },
  grade: {
    all: "Any grade",
    options: ({ rows }) => named(["correct", "wrong", ...rows.map(gradeOf), ...outcomes(rows)]),
    test: (row, value) => value === gradeOf(row) || value === row.outcome,
  },
  verdict: { all: "Any verdict", options: () => named(["eligible", "review", "ineligible"]), test: same("verdict") },
  flipped: {
    all: "Flipped or not",
    options: () => [["any", "flipped either way"], ...Object.entries(FLIPS)],
    test: (row, value) => (value === "any" ? row.flip !== "" : row.flip === value),
  },
};
const CHUNKS_AT_ONCE = 16;

function filterControls(listing) {
  const select = ([name, { all, options }]) =>
    h(
      "select",
      { name, "aria-label": name },
      [["", all], ...options(listing)].map(([value, text]) => h("option", { value }, text)),
    );
  const hint = "Search ids, templates, answers and rules";
  return [
    h("input", { id: "query", name: "q", type: "search", placeholder: hint, "aria-label": hint }),
    h("label", h("input", { name: "text", type: "checkbox" }), " in all text"),
    Object.entries(FILTERS).map(select),
  ];
}

/** The words of a query, all of which must occur. Quotation marks keep a phrase together. */
function terms(query) {
  return [...query.toLowerCase().matchAll(/"([^"]+)"|\S+/g)].map((match) => match[1] ?? match[0]);
}

function lacking(row, wanted) {
  row.words ??= [row.id, row.task, row.arm, row.template, row.answer, ...row.rules].join("\n").toLowerCase();
  return wanted.filter((term) => !row.words.includes(term));
}

/** The matching rows. A search of all text calls `going(share done)` as it goes, and gives up if that returns false. */
async function matching(listing, state, going) {
  const active = Object.entries(FILTERS).filter(([name]) => state.get(name));
  const rows = listing.rows.filter((row) => active.every(([name, { test }]) => test(row, state.get(name))));
  const wanted = terms(state.get("q") ?? "");
  const found = new Set(rows.filter((row) => !lacking(row, wanted).length));
  const unsure = new Set(state.get("text") ? rows.filter((row) => !found.has(row)) : []);
  const numbers = [...new Set([...unsure].map((row) => row.chunk))];
  const search = async (number) => {
    const chunk = await Chunk.open(number);
    for (const row of listing.byChunk[number].filter((each) => unsure.has(each))) {
      if (holdsAll(chunk.textsOf(chunk.episodes[row.place]), lacking(row, wanted))) found.add(row);
    }
  };
  for (let done = 0; done < numbers.length && going(done / numbers.length); done += CHUNKS_AT_ONCE) {
    await Promise.all(numbers.slice(done, done + CHUNKS_AT_ONCE).map(search));
  }
  return rows.filter((row) => found.has(row));
}

function holdsAll(texts, wanted) {
  for (const text of texts) {
    const lower = text.toLowerCase();
    wanted = wanted.filter((term) => !lower.includes(term));
    if (!wanted.length) return true;
  }
  return false;
}
