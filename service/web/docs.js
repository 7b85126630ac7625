// The API reference, drawn by Swagger UI from the OpenAPI schema. Every route can be tried.
import { storedKey } from "./key.js";

/**
 * Swagger UI fills a form with the schema's examples, and with "string" where there is none, so a
 * request that is tried would carry a made-up filter, box or name. Optional inputs start empty.
 */
function startEmpty(owner, schema) {
  const [example] = schema.examples ?? [];
  if (example !== undefined) {
    const shown = [example].flat().join();
    owner.description = `${owner.description ?? ""}\n\nExample: \`${shown}\``;
  }
  delete schema.examples;
}

/** For the same reason, a JSON body starts with only the fields that it needs or has examples of. */
function exampleBody({ properties, required = [] }) {
  const fields = Object.entries(properties)
    .filter(([name, field]) => field.examples || required.includes(name))
    .map(([name, field]) => [name, field.examples?.[0] ?? (field.type === "array" ? [] : "")]);
  return Object.fromEntries(fields);
}

function prepare(spec, operation) {
  const resolve = (schema) =>
    spec.components.schemas[(schema.anyOf?.[0] ?? schema).$ref.split("/").at(-1)];
  const { "application/json": json, "multipart/form-data": multipart } =
    operation.requestBody?.content ?? {};
  if (json) json.example = exampleBody(resolve(json.schema));
  for (const parameter of operation.parameters ?? []) {
    if (!parameter.required) startEmpty(parameter, parameter.schema);
  }
  const body = multipart && resolve(multipart.schema);
  for (const [name, field] of Object.entries(body?.properties ?? {})) {
    if (body.required.includes(name) || "default" in field) continue;
    startEmpty(field, field);
    field.examples = [""];
  }
}

const spec = await (await fetch("openapi.json")).json();
// Relative to this page, since a proxy may serve it under a path.
spec.servers = [{ url: new URL(".", location.href).href.replace(/\/$/, "") }];
for (const operation of Object.values(spec.paths).flatMap(Object.values)) prepare(spec, operation);

const viewer = SwaggerUIBundle({
  spec,
  domNode: document.querySelector("main"),
  deepLinking: true,
  tryItOutEnabled: true,
  defaultModelRendering: "model",
  defaultModelExpandDepth: 4,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
  onComplete: () => {
    if (storedKey()) viewer.preauthorizeApiKey("bearer", storedKey());
  },
});
