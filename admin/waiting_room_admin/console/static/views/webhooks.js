// The tenant's webhook endpoints.

import { useState } from "preact/hooks";
import { call } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePages } from "../lib/resource.js";
import { schemas } from "../lib/schemas.js";
import { Badge, Card, Heading, PagedTable } from "../parts/basics.js";
import { Action, SecretDialog } from "../parts/dialog.js";
import { faultIn, Field } from "../parts/form.js";

const statusOf = (type) => type.replace("ticket.", "");

export function Webhooks() {
  const webhooks = usePages("webhooks");
  const [secret, setSecret] = useState();
  const showSecret = (webhook) => setSecret(webhook.secret);
  async function create({ url, ticket: chosen }) {
    const events = schemas.eventTypes.filter((type) => chosen[statusOf(type)]);
    if (!events.length) throw faultIn(schemas.eventTypes[0], "Choose at least one event.");
    showSecret(await call("POST", "webhooks", { url, events }).finally(webhooks.reload));
  }
  const actionsOf = ({ id, disabledAt }) => html`<span class="row">
    ${disabledAt &&
    html`<${Action} label="Enable" look="small" submit=${() => call("POST", `webhooks/${id}/enable`).then(webhooks.reload)}
      effect=${() => "New events will be sent to it again."}
    />`}
    <${Action} label="New secret" look="small" submit=${(values) => call("POST", `webhooks/${id}/rotate`, values).then(showSecret)}>
      <${Field} name="overlapSeconds" label="Also sign with the old secret for" kind="duration" required value=${86_400} />
    <//>
    <${Action} label="Delete" title="Delete this endpoint?" look="small wary" isDangerous
      submit=${() => call("DELETE", `webhooks/${id}`).then(webhooks.reload)}
      effect=${() => "What is still pending for it will be skipped."}
    />
  </span>`;
  const columns = {
    Endpoint: ({ id, url }) => html`<span class="name">${url}</span><small class="quiet">${id}</small>`,
    Events: ({ events }) => events.map(statusOf).join(", "),
    Status: ({ disabledAt }) => html`<${Badge} status=${disabledAt ? "disabled" : "active"} />
      ${disabledAt && html`<small class="quiet">It answered 410 on ${moment(disabledAt)}</small>`}`,
    Actions: actionsOf,
  };
  return html`<${Heading} title="Webhooks" about="Signed calls to your backend when a ticket changes.">
      <${Action} label="New endpoint" verb="Add endpoint" look="primary" submit=${create}>
        <${Field} name="url" label="URL" required placeholder="https://shop.example/waiting-room/events" />
        ${schemas.eventTypes.map(
          (type) => html`<${Field} name=${type} label=${type} kind="checkbox" value=${type === "ticket.admitted"} />`,
        )}
      <//>
    <//>
    <${Card}><${PagedTable} from=${webhooks} columns=${columns} empty="No endpoints yet." /><//>
    <${SecretDialog} title="The signing secret" secret=${secret} close=${() => setSecret(null)} />`;
}
