// One episode: its grade, its verdict, its question and its steps.

const STAGES = {
  exact: "Decided by the exact stage.",
  flexible: "Decided by the flexible stage.",
  llm: "Decided after a model extracted the answer.",
  override: "Decided by a person's override.",
  none: "No answer was found.",
  rubric: "Decided by its rubric.",
  unscored: "It awaits its judges, and is neither right nor wrong.",
};
const FLIPS = { won: "wrong to right", lost: "right to wrong" };

const armName = (row) => (row.repeated ? `${row.arm} #${row.repeat}` : row.arm);
const verdictBadge = (verdict) => badge(verdict, verdict);

function gradeBadge({ correct, outcome }) {
  if (correct === null) return badge("unscored", "warning");
  if (correct) return badge("✓ correct", "correct");
  return outcome === "answered" ? badge("✗ wrong") : badge(`✗ ${words(outcome)}`, "warning");
}

/** In a list, only a verdict that needs attention is shown. */
const rowBadges = (row) => [row.verdict !== "eligible" && verdictBadge(row.verdict), gradeBadge(row)];

function episodeView(listing, row, chunk, link) {
  const detail = chunk.episodes[row.place];
  const { episode, audit } = detail;
  const scene = { chunk, findings: audit?.findings ?? [], root: episode };
  const sibling = (other) =>
    h("a", { href: link(other), "aria-current": other === row ? "true" : undefined }, armName(other), rowBadges(other));
  return [
    h("a.back", { href: link(null) }, "← All episodes"),
    h("h2", row.task),
    aboutView(listing.arms.get(row.arm), row, detail),
    h("nav.siblings", { "aria-label": "Episodes on this task" }, listing.byChunk[row.chunk].map(sibling)),
    warnings(row, detail).map((text) => h("p.caveat", text)),
    h("div.cards", gradeCard(listing, row, detail, chunk), verdictCard(listing, row, audit)),
    detail.conversation ? conversationView(scene, episode, detail.conversation) : questionView(scene, episode),
    callsView(chunk, episode.calls, episode.steps.length ? "other call" : "call"),
  ];
}

function questionView(scene, episode) {
  const { chunk } = scene;
  return [
    h("h3", "Question"),
    chunk.block("", episode.prompt, "pre.short.question"),
    episode.variables.map(([name, value]) => fold(h("code", name), () => chunk.block("", value))),
    stepsView(scene, episode),
    h("h3", "Response"),
    chunk.block("", episode.response, "pre.response") || h("p.note", "There is none."),
  ];
}

function aboutView(arm, row, detail) {
  return facts(
    armName(row),
    arm.model,
    detail.conversation?.facts ?? `template ${detail.template}`,
    detail.horizon != null && `horizon ${whole(detail.horizon)}`,
    detail.audit && [plural(detail.steps, "step"), plural(detail.subcalls, "sub-call")],
    detail.tokens == null ? "tokens unknown" : plural(detail.tokens, "token"),
    detail.cost == null && detail.cost_at_least ? `at least ${dollars(detail.cost_at_least)}` : dollars(detail.cost),
    detail.seconds && `${detail.seconds.toFixed(1)} s`,
  );
}

function warnings(row, { problem, known_bad, limits, episode, conversation }) {
  const why = conversation
    ? "another arm has yet to finish its task, or the case rate waits for unscored components"
    : "another arm has yet to finish its task, or tasks with a known-bad gold answer were left out";
  return [
    problem,
    !row.counted && `This episode is not in the scores: ${why}.`,
    known_bad && `The gold answer is known to be bad: ${known_bad}`,
    episode.error && `The episode ended with: ${episode.error}`,
    limits.length && `Limits that were hit: ${limits.map(words).join(", ")}.`,
    episode.steps.length && !episode.submitted && episode.response != null &&
      `${conversation ? "An answer" : "The response"} came from a last extraction call, not from SUBMIT.`,
    !episode.subcalls_recorded && "This log does not record sub-calls.",
  ].filter(Boolean);
}

function gradeCard(listing, row, { grade, gold }, chunk) {
  const flip = row.flip && badge(`${FLIPS[row.flip]} against ${listing.arms.get(row.arm).against}`);
  const official = ` By upstream's rules it is ${grade.official ? "correct" : "wrong"}.`;
  return h(
    "section.card.grade",
    h("div.heading", h("h3", "Grade"), gradeBadge(row), flip),
    h("p", STAGES[grade.stage] ?? grade.stage, grade.official !== null && official),
    grade.note && h("p", grade.note),
    chunk.block("Answer found", grade.extracted, "pre.short"),
    chunk.block("Gold", gold, "pre.short") ||
      (grade.official !== null && h("p.note", "The task stores no gold answer.")),
  );
}

function verdictCard(listing, row, audit) {
  const heading = h("div.heading", h("h3", "Verdict"), verdictBadge(row.verdict));
  if (!audit) return h("section.card.verdict", heading, h("p", "This arm has no tools, so there is no code to audit."));
  const ruling = (who, { verdict, reason, by }) =>
    h("p", h("b", by ? `${who} (${by})` : who), " ", verdictBadge(verdict), " ", prose(reason));
  return h(
    "section.card.verdict",
    heading,
    audit.person && ruling("A person", audit.person),
    audit.judge && ruling("A judge model", audit.judge),
    audit.person || audit.judge
      ? ruling("The auditor", { verdict: audit.verdict, reason: audit.explanation })
      : h("p", prose(audit.explanation)),
    h("ul.findings", audit.findings.map((finding) => findingItem(listing, finding))),
    facts(audit.auditor_version && `auditor version ${audit.auditor_version}`, audit.replayed && "with a replay"),
  );
}

function findingItem(listing, finding) {
  const name = badge(finding.rule, finding.effect === "note" ? "plain" : finding.effect);
  name.title = listing.rules.get(finding.rule) ?? "";
  const place = [finding.child && "child episode", `step ${finding.step}`, finding.line && `line ${finding.line}`];
  const jump = h("a", { href: location.hash }, place.filter(Boolean).join(", "));
  jump.addEventListener("click", (event) => {
    event.preventDefault();
    const view = [...byId("episode").querySelectorAll(".finding")].find((each) => each.finding === finding);
    for (let above = view?.closest("details"); above; above = above.parentElement.closest("details")) above.open = true;
    view?.scrollIntoView({ block: "center" });
  });
  return h("li", name, " ", prose(finding.message), finding.step && jump);
}
