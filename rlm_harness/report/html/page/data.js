// Reads what chunks.py and texts.py wrote.

const parsed = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));

async function decode(id) {
  // An element with nothing after it may be only partly read.
  if (!byId(id)?.nextElementSibling) await parsed;
  const encoded = byId(id).content.textContent;
  const bytes = Uint8Array.fromBase64?.(encoded) ?? Uint8Array.from(atob(encoded), (byte) => byte.charCodeAt(0));
  const inflated = new DecompressionStream("deflate");
  return new Response(new Response(bytes).body.pipeThrough(inflated)).json();
}

/** The episodes of one task, and the texts that they share. */
class Chunk {
  static async open(number) {
    return new Chunk(await decode(`chunk-${number}`));
  }

  constructor({ episodes, texts }) {
    this.episodes = episodes;
    this.texts = texts;
    texts.forEach((entry, place) => {
      if (typeof entry === "string") return;
      const [base, prefix, middle, suffix] = entry;
      texts[place] = texts[base].slice(0, prefix) + middle + texts[base].slice(texts[base].length - suffix);
    });
  }

  /** A stored text as a string, with an ellipsis for a cut. */
  plain(stored) {
    if (Array.isArray(stored)) return `${this.plain(stored[0])}…${this.plain(stored[2])}`;
    return typeof stored === "number" ? this.texts[stored] : (stored ?? "");
  }

  /** A stored text as children of an element, with a mark for a cut. */
  nodes(stored) {
    if (!Array.isArray(stored)) return this.plain(stored);
    const mark = `${plural(stored[1], "character")} cut here to keep the page small; the run holds them.`;
    return [this.plain(stored[0]), h("span.cut", mark), this.plain(stored[2])];
  }

  /** A labelled block of text, or nothing if the text is empty. */
  block(label, stored, selector = "pre") {
    return this.plain(stored) && [label && h("h4", label), h(selector, { tabindex: 0 }, this.nodes(stored))];
  }

  /** Every text of one episode, for a search. */
  *textsOf({ episode, gold, audit, grade, conversation }) {
    yield* [gold, grade.extracted, grade.note].map((stored) => this.plain(stored));
    if (audit) yield* [audit.explanation, audit.judge?.reason ?? "", audit.person?.reason ?? ""];
    yield* (audit?.findings ?? []).map((finding) => finding.message);
    const said = conversation ? conversationTexts(conversation) : [];
    for (const stored of new Set([...storedTexts(episode), ...said])) yield this.plain(stored);
  }
}

function* storedTexts(episode) {
  yield* [episode.prompt, episode.response, episode.error, ...episode.variables.map(([, value]) => value)];
  for (const calls of [episode.calls, ...episode.steps.flatMap((step) => [step.calls, step.subcalls])]) {
    for (const call of calls.kept) yield* [call.prompt, call.reasoning, call.response, call.error];
  }
  for (const step of episode.steps) {
    yield* [step.reasoning, step.code, step.output];
    for (const child of step.children) yield* storedTexts(child);
  }
}
