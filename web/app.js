// The conversation, and the controls that drive it.
import { events, request } from "./api.js";
import { element } from "./dom.js";
import { runPlots } from "./plots.js";
import { Reply } from "./reply.js";
import { rememberSettings } from "./settings.js";

const SAMPLERS = ["temperature", "top_k", "top_p", "min_p"];
const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((n) => [n.id, n]));
const settings = page.settings.elements;
const currentKey = () => settings.key.value;

let messages = [];
let running = null; // The AbortController of the reply under way.

function showNotice(text) {
  page.notice.textContent = text;
  page.notice.hidden = !text;
}

/** The user stands in for the tools: what they send next is this call's result. */
function unansweredCall() {
  const last = messages.findLastIndex((message) => message.role !== "tool");
  return messages[last]?.tool_calls?.[messages.length - 1 - last];
}

function showState() {
  const call = unansweredCall();
  page.send.textContent = running ? "Stop" : "Send";
  page.draft.placeholder = call ? `The result of ${call.function.name}` : "Message";
}

function requestBody() {
  const system = settings.system.value ? [{ role: "system", content: settings.system.value }] : [];
  const body = { model: page.model.value, messages: [...system, ...messages], stream: true };
  for (const name of [...SAMPLERS, "max_tokens", "seed"]) {
    if (settings[name].value !== "") body[name] = Number(settings[name].value);
  }
  if (settings.thinking.value) {
    const thinking = settings.thinking.value === "on";
    body.chat_template_kwargs = { enable_thinking: thinking, thinking };
  }
  if (settings.logprobs.checked) Object.assign(body, { logprobs: true, top_logprobs: 5 });
  try {
    return { ...body, tools: JSON.parse(settings.tools.value.trim() || "[]") };
  } catch (error) {
    throw new Error(`The tools are not JSON: ${error.message}`);
  }
}

function keepingScrolled(change) {
  const log = page.transcript;
  const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 150;
  change();
  if (wasAtEnd) log.scrollTop = log.scrollHeight;
}

async function answer() {
  const { signal } = (running = new AbortController());
  showState();
  const response = await request("v1/chat/completions", {
    key: currentKey(),
    body: requestBody(),
    signal,
  });
  const reply = new Reply();
  const draw = () => keepingScrolled(() => reply.draw());
  messages.push(reply.message);
  page.transcript.append(reply.node);
  let frame;
  try {
    for await (const chunk of events(response)) {
      reply.add(chunk);
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(draw);
    }
  } finally {
    draw();
  }
}

async function send(text) {
  const call = unansweredCall();
  const message = { role: call ? "tool" : "user", content: text, tool_call_id: call?.id };
  const node = element("article", { className: message.role }, text);
  messages.push(message);
  page.transcript.append(node);
  node.scrollIntoView();
  page.draft.value = "";
  showNotice("");
  try {
    if (!unansweredCall()) await answer();
  } catch (error) {
    if (error.name !== "AbortError") showNotice(error.message);
    // A message that got no reply goes back to the box, to be sent again.
    if (messages.at(-1) === message) {
      messages.pop();
      node.remove();
      page.draft.value ||= text;
    }
  }
  running = null;
  showState();
}

async function listModels() {
  const { data } = await (await request("v1/models", {})).json();
  page.model.replaceChildren(...data.map(({ id }) => element("option", { value: id }, id)));
  const loaded = data.find((model) => model.status.value === "loaded");
  if (!loaded) return;
  page.model.value = loaded.id;
  const path = `props?model=${encodeURIComponent(loaded.id)}`;
  const { default_generation_settings } = await (await request(path, { key: currentKey() })).json();
  for (const name of SAMPLERS) settings[name].placeholder = default_generation_settings.params[name];
}

page.composer.onsubmit = (event) => {
  event.preventDefault();
  if (running) running.abort();
  else if (page.draft.value.trim()) send(page.draft.value);
};
page.draft.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!running) page.composer.requestSubmit();
};
page.clear.onclick = () => {
  running?.abort();
  messages = [];
  page.transcript.replaceChildren();
  showNotice("");
  showState();
};
page.toggle.onclick = () => {
  const showsPanel = document.body.classList.toggle("shows-panel");
  page.toggle.ariaExpanded = showsPanel;
  page.toggle.textContent = showsPanel ? "Back" : "Settings";
};
page.settings.onsubmit = (event) => event.preventDefault();
settings.key.onchange = () => listModels().then(() => showNotice(""), (e) => showNotice(e.message));

rememberSettings(page.settings);
showState();
runPlots(currentKey);
listModels().catch((error) => showNotice(error.message));
