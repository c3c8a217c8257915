import { byId, html } from "./dom.js";

const api = await (await fetch("openapi.json")).json();
const named = (schema) => api.components.schemas[schema?.$ref?.split("/").pop()] ?? schema;

function typeOf(schema) {
  if (schema.anyOf) return schema.anyOf.filter((one) => one.type !== "null").map(typeOf).join(" | ");
  if (schema.enum) return schema.enum.map((one) => JSON.stringify(one)).join(" | ");
  if (schema.type === "array") return `[${typeOf(schema.items)}]`;
  return schema.$ref ? named(schema).title : schema.format === "binary" || schema.contentMediaType ? "file" : schema.type;
}

function fields(title, entries) {
  const rows = entries.map(([name, schema]) => [
    html("dt", {}, html("code", {}, name)),
    html("dd", {}, html("code", { class: "aside" }, typeOf(schema)), " ", schema.description),
  ]);
  return rows.length ? [html("h3", {}, title), html("dl", {}, ...rows)] : [];
}

const card = (title, text, ...parts) =>
  html("section", { class: "card" }, html("h2", {}, title), html("p", {}, text), ...parts);
const properties = (schema) => Object.entries(named(schema)?.properties ?? {});

function route(path, method, about) {
  const [[type, body] = []] = Object.entries(about.requestBody?.content ?? {});
  return card(
    `${method.toUpperCase()} ${path}`,
    about.description,
    fields("Parameters", (about.parameters ?? []).map((one) => [one.name, one.schema])),
    fields(`Body, as ${type}`, properties(body?.schema)),
    fields("Answer", properties(about.responses[200].content?.["application/json"].schema)),
  );
}

const record = api.components.schemas.Record;
byId("about").textContent = api.info.description;
byId("routes").append(
  ...Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, about]) => route(path, method, about)),
  ),
  card("Record", record.description, fields("Fields", properties(record))),
);
