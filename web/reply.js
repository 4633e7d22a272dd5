// An assistant's message, grown from the chunks of a stream and drawn as it grows.
import { element } from "./dom.js";
import { markdown } from "./markdown.js";

function folded(title, className, ...children) {
  return element("details", { className, hidden: true }, element("summary", {}, title), ...children);
}

function describeScore({ token, logprob }) {
  return `${(100 * Math.exp(logprob)).toFixed(1).padStart(5)}%  ${JSON.stringify(token)}`;
}

export class Reply {
  message = { role: "assistant", content: "", reasoning_content: "", tool_calls: [] };
  #reasoning = element("div");
  #content = element("div", { className: "content" });
  #tokens = element("div", { className: "tokens" });
  #alternatives = element("pre", { className: "alternatives" });
  #footer = element("footer");
  node = element(
    "article",
    { className: "assistant" },
    folded("Reasoning", "reasoning", this.#reasoning),
    this.#content,
    folded("Token probabilities", "scores", this.#tokens, this.#alternatives),
    this.#footer,
  );

  add({ choices: [{ delta, logprobs, finish_reason }], timings }) {
    this.message.content += delta.content ?? "";
    this.message.reasoning_content += delta.reasoning_content ?? "";
    for (const { index, ...call } of delta.tool_calls ?? []) {
      if (call.id) this.message.tool_calls[index] = call;
      else this.message.tool_calls[index].function.arguments += call.function.arguments;
    }
    for (const score of logprobs?.content ?? []) this.#addScore(score);
    if (finish_reason) this.#addTimings(timings, finish_reason);
  }

  draw() {
    const { content, reasoning_content, tool_calls } = this.message;
    this.#reasoning.textContent = reasoning_content;
    this.#reasoning.parentNode.hidden = !reasoning_content;
    const calls = tool_calls.map(({ function: called }) =>
      element("pre", { className: "call" }, `${called.name}(${called.arguments})`),
    );
    this.#content.replaceChildren(...markdown(content), ...calls);
  }

  #addScore(score) {
    const title = [describeScore(score), "", ...score.top_logprobs.map(describeScore)].join("\n");
    const onfocus = () => (this.#alternatives.textContent = title);
    const onclick = () => this.#alternatives.scrollIntoView({ block: "nearest" });
    const shown = score.token.replaceAll("\n", "↵\n");
    const span = element("span", { title, onfocus, onclick, tabIndex: -1 }, shown);
    span.style.setProperty("--doubt", 1 - Math.exp(score.logprob));
    this.#tokens.append(span);
    this.#tokens.parentNode.hidden = false;
  }

  #addTimings({ predicted_n, predicted_per_second, prompt_n, cache_n }, reason) {
    this.#footer.textContent =
      `${predicted_n} tokens at ${predicted_per_second.toFixed(1)} a second; ` +
      `${cache_n} of ${prompt_n + cache_n} prompt tokens cached` +
      (reason === "length" ? "; cut off by the token limit" : "");
  }
}
