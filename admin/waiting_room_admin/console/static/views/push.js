// The tenant's credentials at each push provider.

import { call } from "../lib/api.js";
import { moment, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useResource } from "../lib/resource.js";
import { fieldOf, schemas } from "../lib/schemas.js";
import { Card, Empty, Facts, Heading, Loaded } from "../parts/basics.js";
import { Action } from "../parts/dialog.js";
import { Field, withoutBlanks } from "../parts/form.js";

const KIND_OF_TYPE = { boolean: "checkbox", integer: "number" };
const shown = (value) => (typeof value === "boolean" ? (value ? "Yes" : "No") : (value ?? "None"));

const fieldsOf = ({ credentials, form }, saved) =>
  Object.keys(credentials.properties).map((name) => {
    const field = fieldOf(credentials, name);
    return html`<${Field} name=${name} label=${words(name)} kind=${KIND_OF_TYPE[field.type]} hint=${field.description}
      options=${field.enum?.map((each) => [each, words(each)])} required=${credentials.required?.includes(name)}
      value=${saved?.[name] ?? field.default} ...${form[name]}
    />`;
  });

function factsOf({ form }, { updatedAt, ...account }) {
  const facts = Object.entries(account).map(([name, value]) => [form[name]?.label ?? words(name), shown(value)]);
  return { ...Object.fromEntries(facts), Saved: moment(updatedAt) };
}

function Account({ path, channel }) {
  const { title, about } = channel;
  const account = useResource(path, { absent: null });
  const saved = account.data;
  const actions = html`
    ${saved !== undefined &&
    html`<${Action} label=${saved ? "Replace" : "Set up"} title=${title} verb="Save" look=${saved ? "" : "primary"}
      submit=${(values) => call("PUT", path, withoutBlanks(values)).then(account.reload)}
    >${fieldsOf(channel, saved)}<//>`}
    ${saved &&
    html`<${Action} label="Remove" title="Remove these credentials?" look="wary" isDangerous
      submit=${() => call("DELETE", path).then(account.reload)}
      effect=${() => "These pushes will be skipped, and such a device no longer holds its visitor's place."}
    />`}`;
  const show = () =>
    saved
      ? html`<${Facts} facts=${factsOf(channel, saved)} />`
      : html`<${Empty}>Not set up.<//>`;
  return html`<${Card} ...${{ title, about, actions }}><${Loaded} from=${account}>${show}<//><//>`;
}

export const Push = () => html`
  <${Heading} title="Push" about="Tell visitors that it is their turn, also while the app or the page is closed. Private keys and passwords are never shown again." />
  ${Object.entries(schemas.channels).map(([name, channel]) => html`<${Account} path="push/${name}" channel=${channel} />`)}`;
