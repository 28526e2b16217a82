// Requests to models.

const CALLS_AT_ONCE = 100;

function callView(chunk, call, number, open) {
  const summary = [
    h("b", `${number}`),
    call.failure && badge(`failed: ${words(call.failure)}`, "warning"),
    call.finish_reason === "length" && badge("truncated", "warning"),
    h("span.glimpse", chunk.plain(call.failure ? call.error : call.response).slice(0, 160)),
  ];
  const tokens = (count, kind) => (count == null ? `${kind} tokens unknown` : `${whole(count)} ${kind} tokens`);
  const body = () => [
    facts(
      `${call.role} call`,
      call.model,
      call.served_model && call.served_model !== call.model && `served by ${call.served_model}`,
      call.provider,
      tokens(call.prompt_tokens, "prompt"),
      tokens(call.completion_tokens, "completion"),
      call.reasoning_tokens && `${whole(call.reasoning_tokens)} of them reasoning`,
      dollars(call.cost),
      call.seconds && `${call.seconds} s`,
    ),
    chunk.block(call.role === "root" ? "New in the request" : "Prompt", call.prompt),
    chunk.block("Reasoning", call.reasoning),
    chunk.block("Reply", call.response),
    chunk.block("Error", call.error),
  ];
  return fold(summary, body, open);
}

/** A list of calls under a heading such as "3 sub-calls". Failed attempts are in it. */
function callsView(chunk, { count, kept }, noun, open = false) {
  const from = (start) => {
    const end = start + CALLS_AT_ONCE;
    const views = kept.slice(start, end).map((call, index) => callView(chunk, call, start + index + 1, count === 1));
    if (end < kept.length) {
      const more = h("button", { type: "button" }, `Show more of the other ${whole(kept.length - end)}`);
      more.addEventListener("click", () => more.replaceWith(h("div", from(end))));
      return [views, more];
    }
    const missing = count - kept.length;
    const mark = `${plural(missing, `more ${noun}`)} left out to keep the page small; the run holds them.`;
    return [views, missing && h("span.cut", mark)];
  };
  return count && fold(h("span", plural(count, noun)), () => from(0), open);
}
