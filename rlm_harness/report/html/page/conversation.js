// A conversation, turn by turn: the user's message, the steps, the answer, and how the judges marked it.

const MARKS = {
  pass: ["✓ pass", "correct"],
  fail: ["✗ fail", "ineligible"],
  unanswered: ["✗ unanswered", "ineligible"],
  unscored: ["unscored", "warning"],
};

function conversationView(scene, episode, { turns, marks, answered }) {
  const { chunk } = scene;
  const marksOf = (turn) => marks.filter((mark) => mark.turn === turn).map((mark) => markView(chunk, mark));
  const exchange = (turn, index) => {
    const steps = episode.steps.map((step, at) => step.turn === index + 1 && stepView(scene, episode, step, at + 1));
    const missing = index < answered ? "It is empty." : index === answered ? "There is none." : "It was never asked.";
    return turnView(index + 1, [
      chunk.block("User", turn.prompt, "pre.short.question"),
      turn.attachments.map((attachment) => attachmentView(chunk, attachment)),
      steps,
      h("h4", "Answer"),
      chunk.block("", turn.response, "pre.response") || h("p.note", missing),
      marksOf(index + 1),
    ]);
  };
  const overall = marksOf(null);
  return [turns.map(exchange), overall.length && h("section.overall", h("h3", "The whole conversation"), overall)];
}

function attachmentView(chunk, { name, kind, content }) {
  const summary = [h("b", kind === "image" ? "Image" : "Document"), h("code", name)];
  if (kind !== "image") return fold(summary, () => chunk.block("", content));
  const src = chunk.plain(content);
  if (!src.startsWith("data:image/")) {
    return fold(summary, () => h("span.cut", "Left out to keep the page small; the run holds it."));
  }
  return fold(summary, () => h("img.attached", { src, alt: name }), true);
}

/** It starts open where the judges did not simply pass it. */
function markView(chunk, mark) {
  const disputed = mark.votes.length > 2;
  const summary = [badge(...MARKS[mark.state]), disputed && badge("disputed"), h("span", chunk.plain(mark.criterion))];
  const vote = ({ judge, passed, reason }) => {
    const said = passed === null ? badge("no vote", "warning") : badge(...MARKS[passed ? "pass" : "fail"]);
    return h("p", h("b", judge), " ", said, " ", chunk.nodes(reason));
  };
  const body = () => [
    facts(mark.component, mark.category, mark.failure_mode && words(mark.failure_mode)),
    mark.votes.map(vote),
  ];
  const view = fold(summary, body, mark.votes.some(({ passed }) => !passed));
  view.classList.add("mark");
  return view;
}

function* conversationTexts({ turns, marks }) {
  for (const { prompt, response, attachments } of turns) {
    yield* [prompt, response, ...attachments.filter(({ kind }) => kind === "text").map(({ content }) => content)];
  }
  for (const { criterion, votes } of marks) yield* [criterion, ...votes.map(({ reason }) => reason)];
}
