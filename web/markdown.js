// The Markdown that models write, as DOM nodes. HTML in it stays text, and images are not loaded.
import { element } from "./dom.js";

const INLINE = new RegExp(
  [
    /\\(?<escaped>[\\`*_[\]|])/,
    /(?<ticks>`+)(?<code>[^`].*?)\k<ticks>/,
    /\*\*(?<strong>\S.*?)\*\*/,
    /\*(?<em>[^\s*](?:[^*\n]*[^\s*])?)\*/,
    /\b_(?<underscored>[^\s_][^_\n]*)_\b/,
    /~~(?<del>\S.*?)~~/,
    /\[(?<label>[^[\]\n]+)\]\((?<address>https?:\/\/[^\s)]+)\)/,
  ].map((pattern) => pattern.source).join("|"),
  "g",
);
const FENCE = /^\s*(`{3,}|~{3,})/;
const HEADING = /^(#{1,6})\s+(.*)/;
const RULE = /^\s*(-{3,}|\*{3,})\s*$/;
const QUOTE = /^>\s?/;
const ITEM = /^(?:[-*+]|(\d+)[.)])\s+/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[\s|:-]+$/;
const MAX_DEPTH = 16;

function inlineNode(found) {
  if (found.escaped) return found.escaped;
  if (found.code) return element("code", {}, found.code);
  if (found.label) {
    const link = { href: found.address, target: "_blank", rel: "noopener noreferrer" };
    return element("a", link, found.label);
  }
  const tag = found.strong ? "strong" : found.del ? "del" : "em";
  return element(tag, {}, ...inline(found.strong ?? found.del ?? found.em ?? found.underscored));
}

function inline(text) {
  const nodes = [];
  let done = 0;
  for (const match of text.matchAll(INLINE)) {
    nodes.push(text.slice(done, match.index), inlineNode(match.groups));
    done = match.index + match[0].length;
  }
  return [...nodes, text.slice(done)];
}

function takeWhile(lines, holds) {
  const end = lines.findIndex((line) => !holds(line));
  return lines.splice(0, end < 0 ? lines.length : end);
}

function codeBlock(lines) {
  const fence = lines.shift().match(FENCE)[1];
  const code = takeWhile(lines, (line) => !line.trim().startsWith(fence));
  lines.shift();
  return element("pre", {}, element("code", {}, code.join("\n")));
}

function list(lines, depth) {
  const number = (line) => line.match(ITEM)[1];
  const start = number(lines[0]);
  const node = start ? element("ol", { start }) : element("ul");
  while (ITEM.test(lines[0] ?? "") && !number(lines[0]) === !start) {
    const first = lines.shift();
    const width = first.match(ITEM)[0].length;
    const rest = takeWhile(lines, (line) => /^(\s|$)/.test(line));
    const inner = rest.map((line) => line.slice(Math.min(width, line.search(/\S|$/))));
    node.append(element("li", {}, ...blocks([first.slice(width), ...inner], depth + 1)));
  }
  return node;
}

function table(lines) {
  const row = (line, tag) => {
    const cells = line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/);
    return element("tr", {}, ...cells.map((cell) => element(tag, {}, ...inline(cell.trim()))));
  };
  const [head] = lines.splice(0, 2);
  const body = takeWhile(lines, (line) => line.includes("|"));
  return element("table", {}, row(head, "th"), ...body.map((line) => row(line, "td")));
}

/** Takes one block off the front of the lines. */
function block(lines, depth) {
  const [first, second = ""] = lines;
  if (FENCE.test(first)) return codeBlock(lines);
  if (HEADING.test(first)) {
    const [, marks, title] = lines.shift().match(HEADING);
    return element(`h${Math.min(marks.length + 1, 6)}`, {}, ...inline(title));
  }
  if (RULE.test(first)) {
    lines.shift();
    return element("hr");
  }
  if (depth < MAX_DEPTH && ITEM.test(first)) return list(lines, depth);
  if (depth < MAX_DEPTH && QUOTE.test(first)) {
    const quoted = takeWhile(lines, (line) => QUOTE.test(line));
    const inner = quoted.map((line) => line.replace(QUOTE, ""));
    return element("blockquote", {}, ...blocks(inner, depth + 1));
  }
  if (first.includes("|") && TABLE_RULE.test(second)) return table(lines);
  const continues = (line) =>
    line.trim() && ![FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(line));
  return element("p", {}, ...inline([lines.shift(), ...takeWhile(lines, continues)].join("\n")));
}

function blocks(lines, depth) {
  const nodes = [];
  while (lines.length > 0) {
    if (lines[0].trim()) nodes.push(block(lines, depth));
    else lines.shift();
  }
  return nodes;
}

export function markdown(text) {
  return blocks(text.split(/\r?\n/), 0);
}
