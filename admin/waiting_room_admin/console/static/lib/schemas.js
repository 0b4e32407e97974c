// What the service's own models say about their fields. The page carries it.

export const schemas = JSON.parse(document.getElementById("schemas").textContent);

/** A field's schema, with `anyOf: [something, null]` folded into `nullable`. */
export function fieldOf(model, name) {
  const { anyOf = [], ...field } = model.properties[name];
  return { ...anyOf[0], ...field, nullable: anyOf.some((each) => each.type === "null") };
}
