// The API reference, drawn from the OpenAPI schema. Every route can be tried.
import { send, showBlob } from "./api.js";
import { fill, form, h } from "./dom.js";
import { showUncaughtErrors } from "./notices.js";

const JSON_TYPE = "application/json";
const BLANKS = { string: "", boolean: false, object: {} };
const schema = await (await fetch("openapi.json")).json();

const pretty = (value) => JSON.stringify(value, null, 2);
const listing = (text) => h("pre", { tabindex: 0 }, text);

/** Text in which `backticks` mark code. */
function prose(text = "") {
  return text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
}

/** Follows a reference, and takes the first of several alternatives. */
function resolve(node) {
  if (node.$ref) return schema.components.schemas[node.$ref.split("/").at(-1)];
  if (node.anyOf) return { ...resolve(node.anyOf[0]), ...node, anyOf: null };
  return node;
}

/** A value of the schema's shape, from its examples. A request gets only what it needs. */
function example(reference, isRequest) {
  const node = resolve(reference);
  if (node.examples) return node.examples[0];
  if (node.default !== undefined) return node.default;
  if (node.type === "array") return (node.prefixItems ?? [node.items]).map((item) => example(item));
  if (!node.properties) return node.enum?.[0] ?? BLANKS[node.type] ?? 0;
  const kept = Object.entries(node.properties).filter(
    ([, value]) => !isRequest || value.examples || value.default != null,
  );
  return Object.fromEntries(kept.map(([name, value]) => [name, example(value)]));
}

/** `parameter` is as in OpenAPI. A multipart field is one whose `in` is "field". */
function input(parameter) {
  const { in: place, name, required, description } = parameter;
  const node = resolve(parameter.schema);
  const isFile = node.contentMediaType || node.items?.contentMediaType || node.format === "binary";
  const attributes = isFile
    ? { type: "file", multiple: node.type === "array" }
    : { placeholder: (node.examples?.[0] ?? node.default)?.toString() };
  const note = required ? ` (${place}, required) ` : ` (${place}) `;
  return h(
    "label",
    h("span", h("b", name), note, prose(description)),
    h("input", { name: `${place} ${name}`, required, ...attributes }),
  );
}

function multipartInputs({ properties, required }) {
  return Object.entries(properties).map(([name, node]) => {
    const { description } = node;
    return input({
      in: "field",
      name,
      schema: node,
      description,
      required: required.includes(name),
    });
  });
}

function jsonInput(body) {
  const fields = Object.entries(body.properties).map(([name, node]) =>
    h("p.soft", h("b", name), " ", prose(node.description)),
  );
  const text = h("textarea", { name: "json", rows: 7 }, pretty(example(body, true)));
  return [fields, h("label", "JSON body", text)];
}

function routePanel(path, method, operation) {
  const { summary, description, parameters = [], requestBody, responses } = operation;
  const json = requestBody?.content[JSON_TYPE]?.schema;
  const multipart = requestBody?.content["multipart/form-data"]?.schema;
  const answer = Object.values(responses).find(({ content }) => content?.[JSON_TYPE]);
  const output = h("div", answer && listing(pretty(example(answer.content[JSON_TYPE].schema))));
  const submit = async (values) => {
    const response = await send(...requestOf(path, method, values));
    fill(output, await responseView(response));
  };
  const attempt = form(
    () => submit(new FormData(attempt)), // which, unlike an object, holds several files
    ".stack",
    h("p", prose(description)),
    parameters.filter((parameter) => parameter.in !== "header").map(input),
    multipart && multipartInputs(resolve(multipart)),
    json && jsonInput(resolve(json)),
    h("div", h("button.primary", "Send")),
    output,
  );
  const title = h("summary", h("b.method", method), h("code", path), h("span.soft", summary));
  return h("details.panel", title, attempt);
}

/** The arguments of `send`, from the values of a route's form. */
function requestOf(template, method, values) {
  let path = template;
  const options = { method, params: [] };
  for (const [key, value] of values) {
    const [place, name] = key.split(" ");
    if (value === "") continue;
    if (place === "path") path = path.replace(`{${name}}`, encodeURIComponent(value));
    if (place === "query") options.params.push([name, value]);
    if (place === "json") options.json = JSON.parse(value);
    if (place === "field") {
      options.body ??= new FormData();
      options.body.append(name, value);
    }
  }
  return [path, options];
}

async function responseView(response) {
  const type = response.headers.get("content-type") ?? "";
  const status = h("p", h("b", `${response.status} ${response.statusText}`));
  if (type.startsWith("image/")) {
    const image = h("img", { alt: "The answer" });
    showBlob(image, await response.blob());
    return [status, h(".frame", image)];
  }
  const text = await response.text();
  return [status, listing(text && type.includes("json") ? pretty(JSON.parse(text)) : text)];
}

function sections() {
  const byTag = new Map();
  for (const [path, methods] of Object.entries(schema.paths)) {
    for (const [method, operation] of Object.entries(methods)) {
      const [tag] = operation.tags;
      if (!byTag.has(tag)) byTag.set(tag, []);
      byTag.get(tag).push(routePanel(path, method.toUpperCase(), operation));
    }
  }
  return [...byTag].map(([tag, panels]) => [h("h2", tag), panels]);
}

showUncaughtErrors();
fill(
  document.querySelector("main"),
  h(".stack", h("h1", `API ${schema.info.version}`), h("p.soft", schema.info.summary), sections()),
);
