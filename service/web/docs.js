// The API reference, drawn from the OpenAPI schema. Every route can be tried.
import { send, show } from "./api.js";
import { fill, form, h } from "./dom.js";

const schema = await (await fetch("openapi.json")).json();
const resolve = (node) =>
  node.$ref
    ? schema.components.schemas[node.$ref.split("/").at(-1)]
    : node.anyOf
      ? { ...resolve(node.anyOf[0]), ...node, anyOf: null }
      : node;
const prose = (text = "") =>
  text.split("`").map((part, place) => (place % 2 ? h("code", part) : part));

/** A value of the schema's shape, from its examples. A request gets only what it needs. */
function example(reference, isRequest) {
  const node = resolve(reference);
  if (node.examples) return node.examples[0];
  if (node.default !== undefined) return node.default;
  if (node.type === "array")
    return node.prefixItems?.map((item) => example(item)) ?? [example(node.items)];
  if (!node.properties)
    return node.enum?.[0] ?? { string: "", boolean: false, object: {} }[node.type] ?? 0;
  const kept = Object.entries(node.properties).filter(
    ([, value]) => !isRequest || value.examples || value.default != null,
  );
  return Object.fromEntries(kept.map(([name, value]) => [name, example(value)]));
}

function input(place, name, node, required, description) {
  const isFile = node.contentMediaType || node.items?.contentMediaType || node.format === "binary";
  const hint = node.examples?.[0] ?? node.default;
  const attributes = isFile
    ? { type: "file", multiple: node.type === "array" }
    : { placeholder: hint == null ? null : String(hint) };
  return h(
    "label",
    h("span", h("b", name), ` (${place}${required ? ", required" : ""}) `, prose(description)),
    h("input", { name: `${place} ${name}`, required, ...attributes }),
  );
}

function operation(
  path,
  method,
  { summary, description, parameters = [], requestBody, responses },
) {
  const [json, multipart] = ["application/json", "multipart/form-data"].map(
    (type) => requestBody?.content[type] && resolve(requestBody.content[type].schema),
  );
  const answer = Object.values(responses).find((response) => response.content?.["application/json"])
    ?.content["application/json"].schema;
  const output = h(
    "div",
    answer && h("pre", { tabindex: 0 }, JSON.stringify(example(answer), null, 2)),
  );
  const attempt = form(
    async (values) =>
      fill(output, await run(path, method, new FormData(attempt), json && values.json, multipart)),
    ".stack",
    h("p", prose(description)),
    parameters
      .filter((p) => p.in !== "header")
      .map((p) => input(p.in, p.name, resolve(p.schema), p.required, p.description)),
    Object.entries(multipart?.properties ?? {}).map(([name, node]) =>
      input("field", name, resolve(node), multipart.required.includes(name), node.description),
    ),
    Object.entries(json?.properties ?? {}).map(([name, node]) =>
      h("p.soft", h("b", name), " ", prose(node.description)),
    ),
    json &&
      h(
        "label",
        "JSON body",
        h("textarea", { name: "json", rows: 7 }, JSON.stringify(example(json, true), null, 2)),
      ),
    h("div", h("button.primary", "Send")),
    output,
  );
  return h(
    "details.panel",
    h("summary", h("b.method", method.toUpperCase()), h("code", path), h("span.soft", summary)),
    attempt,
  );
}

async function run(path, method, values, json, multipart) {
  const [params, body] = [[], multipart && new FormData()];
  for (const [key, value] of values) {
    const [place, name] = key.split(" ");
    if (value === "") continue;
    if (place === "path") path = path.replace(`{${name}}`, encodeURIComponent(value));
    if (place === "query") params.push([name, value]);
    if (place === "field") body.append(name, value);
  }
  const response = await send(path, {
    method: method.toUpperCase(),
    params,
    ...(json ? { json: JSON.parse(json) } : { body }),
  });
  const [type, status] = [
    response.headers.get("content-type") ?? "",
    h("p", h("b", `${response.status} ${response.statusText}`)),
  ];
  if (type.startsWith("image/")) {
    const image = h("img", { alt: "The answer" });
    show(image, await response.blob());
    return [status, h(".frame", image)];
  }
  const text = await response.text();
  return [
    status,
    h(
      "pre",
      { tabindex: 0 },
      text && type.includes("json") ? JSON.stringify(JSON.parse(text), null, 2) : text,
    ),
  ];
}

const sections = new Map();
for (const [path, methods] of Object.entries(schema.paths)) {
  for (const [method, details] of Object.entries(methods)) {
    sections.set(details.tags[0], [
      ...(sections.get(details.tags[0]) ?? []),
      operation(path, method, details),
    ]);
  }
}
fill(
  document.querySelector("main"),
  h(
    ".stack",
    h("h1", `API ${schema.info.version}`),
    h("p.soft", schema.info.summary),
    [...sections].map(([tag, operations]) => [h("h2", tag), operations]),
  ),
);
