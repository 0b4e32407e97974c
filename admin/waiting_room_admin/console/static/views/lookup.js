// Finds a ticket by its id, or a person by their subject.

import { call, may, withQuery } from "../lib/api.js";
import { moment, NONE, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { ticketIdIn } from "../lib/ids.js";
import { usePages, useResource } from "../lib/resource.js";
import { Badge, Card, Heading, PagedTable } from "../parts/basics.js";
import { Action } from "../parts/dialog.js";
import { Field, Form } from "../parts/form.js";

export const personLink = (subject) => html`<a href=${withQuery("#/lookup", { subject })}>${subject}</a>`;
export const ticketLink = (id) => html`<a href="#/ticket/${id}" title=${id}><code>…${id.slice(-10)}</code></a>`;

export function QueueLink({ id }) {
  const queue = useResource(`queues/${id}`);
  return html`<a href="#/queue/${id}">${queue.data?.name ?? id}</a>`;
}

/** One person's tickets show their queues. One queue's tickets show their people. */
export const TicketTable = ({ from, empty, isOnePerson }) => html`<${PagedTable}
  from=${from}
  empty=${empty}
  columns=${{
    Ticket: ({ id }) => ticketLink(id),
    Queue: isOnePerson && (({ queueId }) => html`<${QueueLink} id=${queueId} />`),
    Person: !isOnePerson && (({ subject }) => (subject ? personLink(subject) : NONE)),
    Status: ({ status, reason }) => html`<${Badge} status=${status} /> ${reason && words(reason)}`,
    Joined: ({ joinedAt }) => moment(joinedAt),
    Ended: ({ endedAt }) => moment(endedAt),
  }}
/>`;

function Person({ subject }) {
  const tickets = usePages("tickets", { subject, limit: 20 }, { everyMs: 5000 });
  const path = `subjects/${encodeURIComponent(subject)}`;
  const actions =
    may("admin") &&
    tickets.data?.data.length > 0 &&
    html`<a class="button" href="${path}?limit=1000" download="personal-data.json">Export their data</a>
      <${Action} label="Erase" title="Erase this person's data?" look="wary" isDangerous
        submit=${() => call("DELETE", path).then(tickets.reload)}
        effect=${() => `${subject} loses any place or session, and their tickets no longer name them. This cannot be undone.`}
      />`;
  return html`<${Card} title="Tickets of ${subject}" actions=${actions}>
    <${TicketTable} from=${tickets} isOnePerson
      empty="No tickets. A subject must match exactly, capitals included. An anonymous visitor has none: ask for the reference on their waiting page."
    />
  <//>`;
}

export function Lookup({ query }) {
  const subject = query.get("subject");
  function find({ text }) {
    const ticketId = ticketIdIn(text);
    location.hash = ticketId ? `#/ticket/${ticketId}` : withQuery("#/lookup", { subject: text });
  }
  return html`<${Heading} title="Look up" about="Find out what happened to someone's place." />
    <${Card}>
      <${Form} key=${subject} verb="Look up" submit=${find}>
        <${Field} name="text" label="Person or ticket" required autofocus value=${subject}
          hint="Your id of the user (the subject), or the reference at the foot of their waiting page."
        />
      <//>
    <//>
    ${subject && html`<${Person} subject=${subject} />`}`;
}
