// An episode's steps, with the tree of sub-calls and child episodes under each.
// `scene` is {chunk, findings, root}: the texts, the whole tree's findings, and the episode at the top.

const STATUSES = {
  error: "raised an error",
  stopped: "stopped by a limit",
  killed: "killed and rolled back",
  syntax_error: "syntax error: never ran",
  refused: "refused: never ran",
  no_code: "no code",
};

const belongsTo = (scene, episode) => (finding) => (finding.child ?? scene.root.id) === episode.id;
const holds = (episode, id) =>
  episode.id === id || episode.steps.some((step) => step.children.some((c) => holds(c, id)));

/** Steps stand under their turns; a single question's need no such heading. */
function stepsView(scene, episode) {
  const turns = new Map();
  episode.steps.forEach((step, index) => {
    if (!turns.has(step.turn)) turns.set(step.turn, []);
    turns.get(step.turn).push(stepView(scene, episode, step, index + 1));
  });
  if ([...turns.keys()].every((turn) => turn === 1)) return [...turns.values()];
  return [...turns].map(([turn, steps]) => turnView(turn, steps));
}

/** Everything that belongs to one user turn. */
function turnView(turn, parts) {
  return h("section.turn", h("h3", `Turn ${turn}`), parts);
}

function stepView(scene, episode, step, number) {
  const { chunk } = scene;
  const findings = scene.findings.filter(belongsTo(scene, episode)).filter((finding) => finding.step === number);
  const code = chunk.plain(step.code);
  return h(
    "section.step",
    h(
      "div.heading",
      h("h3", `Step ${number}`),
      STATUSES[step.status] && badge(STATUSES[step.status], "warning"),
      step.seconds >= 0.1 && h("span.count", `${step.seconds.toFixed(1)} s`),
    ),
    chunk.block("", step.reasoning, "div.prose"),
    (code || findings.length) && codeView(code, findings, step.error_line),
    outputView(chunk, episode, step),
    callsView(chunk, step.subcalls, "sub-call", step.subcalls.count <= 5),
    step.children.map((child) => childView(scene, child)),
    callsView(chunk, step.calls, "root request"),
  );
}

/** Most episodes begin by printing their question, which need not take up the page twice. */
function outputView(chunk, episode, step) {
  const output = chunk.plain(step.output).trim();
  if (!output || Array.isArray(step.output) || output !== chunk.plain(episode.prompt).trim()) {
    return chunk.block("Output", step.output, "pre.short");
  }
  return fold(h("span", "Output: the question"), () => chunk.block("", step.output));
}

/** It starts open if a finding lies within it. */
function childView(scene, child) {
  const { chunk } = scene;
  const summary = [
    h("b", "Child episode"),
    h("span", plural(child.steps.length, "step")),
    child.outcome !== "answered" && badge(words(child.outcome), "warning"),
    h("span.glimpse", chunk.plain(child.response).slice(0, 160)),
  ];
  const body = () => [
    facts(child.id),
    chunk.block("Prompt", child.prompt, "pre.short"),
    stepsView(scene, child),
    callsView(chunk, child.calls, "other call"),
    chunk.block("Response", child.response),
    chunk.block("Error", child.error),
  ];
  return fold(summary, body, scene.findings.some((finding) => holds(child, finding.child)));
}
