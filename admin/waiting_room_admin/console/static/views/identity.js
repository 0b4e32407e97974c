// The provider whose tokens prove who a visitor is.

import { call } from "../lib/api.js";
import { html } from "../lib/html.js";
import { useResource } from "../lib/resource.js";
import { fieldOf, schemas } from "../lib/schemas.js";
import { Card, Heading, Loaded } from "../parts/basics.js";
import { Action } from "../parts/dialog.js";
import { Field, Form } from "../parts/form.js";

const LABELS = {
  issuer: "Issuer",
  audience: "Audience",
  jwksUrl: "JWKS URL",
  subjectClaim: "Subject claim",
  priorityClaim: "Priority claim",
};

export function Identity() {
  const provider = useResource("identity", { absent: null });
  const save = (values) => call("PUT", "identity", values).then(provider.reload);
  const fields = (saved) =>
    Object.entries(LABELS).map(([name, label]) => {
      const field = fieldOf(schemas.identity, name);
      const value = saved ? saved[name] : field.default;
      return html`<${Field} ...${{ name, label, value }} hint=${field.description} required=${!field.nullable} />`;
    });
  return html`<${Heading} title="Identity" about="With your OpenID Connect provider, one person has one place on all their devices.">
      ${provider.data &&
      html`<${Action} label="Remove" title="Remove the provider?" look="wary" isDangerous
        submit=${() => call("DELETE", "identity").then(() => location.reload())}
        effect=${() => "Joins that send an identity token will be refused. Tickets keep their subjects."}
      />`}
    <//>
    <${Card} title=${provider.data === null ? "No provider is set" : "Provider"}>
      <${Loaded} from=${provider}>
        ${(saved) => html`<${Form} verb="Save" done="Saved." submit=${save}><div class="fields">${fields(saved)}</div><//>`}
      <//>
    <//>`;
}
