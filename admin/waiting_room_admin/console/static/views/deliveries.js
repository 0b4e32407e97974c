// The log of pushes and webhook calls.

import { useState } from "preact/hooks";
import { call, may } from "../lib/api.js";
import { counted, moment, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePages } from "../lib/resource.js";
import { schemas } from "../lib/schemas.js";
import { Badge, Card, Choice, Heading, PagedTable } from "../parts/basics.js";
import { Action } from "../parts/dialog.js";
import { ticketLink } from "./lookup.js";

export const CHANNELS = { webhook: "Webhook" };
for (const [name, { label }] of Object.entries(schemas.channels)) CHANNELS[name] = `${label} push`;
const FILTERS = [...["failed", "pending", "skipped", "delivered"].map((each) => [each, words(each)]), ["", "Any status"]];

const retry = ({ id }) => call("POST", `deliveries/${id}/retry`);
const canRetry = ({ status }) => status !== "delivered" && may("operator");

export function Retry({ delivery, reload }) {
  const [problem, setProblem] = useState();
  const onClick = () => retry(delivery).then(() => (setProblem(null), reload()), setProblem);
  return (
    canRetry(delivery) &&
    html`<button class="small" onClick=${onClick}>Retry</button>
      ${problem && html`<p class="fault" role="alert">${problem.message}</p>`}`
  );
}

export function Deliveries() {
  const [status, setStatus] = useState("failed");
  const log = usePages("deliveries", { status, order: "newest", limit: 50 }, { everyMs: 5000 });
  const due = log.data?.data.filter(canRetry) ?? [];
  async function retryAll() {
    for (const delivery of due) await retry(delivery);
    log.reload();
  }
  const columns = {
    Created: ({ createdAt }) => moment(createdAt),
    Event: ({ eventType, ticketId }) => html`${eventType}<small>${ticketLink(ticketId)}</small>`,
    To: ({ channel, recipient }) => html`${CHANNELS[channel]}<small class="quiet">${recipient}</small>`,
    Status: (delivery) => html`<${Badge} status=${delivery.status} /> ${counted(delivery.attempts, "attempt")}
      <small class="quiet">${delivery.lastError}</small>
      <small class="quiet">${delivery.nextAttemptAt && `Next: ${moment(delivery.nextAttemptAt)}`}</small>`,
    Actions: may("operator") && ((delivery) => html`<${Retry} delivery=${delivery} reload=${log.reload} />`),
  };
  return html`<${Heading} title="Deliveries" about="Pushes and webhook calls, newest first.">
      <${Choice} label="Status" value=${status} options=${FILTERS} choose=${setStatus} />
      ${due.length > 1 &&
      html`<${Action} label="Retry this page" submit=${retryAll} effect=${() => `${counted(due.length, "delivery", "deliveries")} will be tried again now.`} />`}
    <//>
    <${Card}><${PagedTable} from=${log} columns=${columns} empty=${`No ${status} deliveries.`} /><//>`;
}
