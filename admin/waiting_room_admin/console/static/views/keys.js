// The tenant's keys.

import { useState } from "preact/hooks";
import { call, session } from "../lib/api.js";
import { moment, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePages } from "../lib/resource.js";
import { Badge, Card, Heading, PagedTable } from "../parts/basics.js";
import { Action, SecretDialog } from "../parts/dialog.js";
import { Field, withoutBlanks } from "../parts/form.js";

const USES = [
  ["operator", "Operator: runs queues and tickets"],
  ["support", "Support: only looks things up"],
  ["admin", "Admin: everything, keys and erasure included"],
  ["publishable", "Publishable: only joins, for apps and pages"],
  ["site", "Site: lets visitors enter at a proxy or middleware"],
];
const PREFIXES = { api: "wr_sk_", publishable: "wr_pk_", site: "wr_site_" };

function revocationEffect({ id, kind }) {
  if (kind === "publishable") return "Apps and pages that hold this key can no longer join.";
  if (kind === "site") return "A guard that holds this key sends every visitor through the line.";
  const own = id === session.current.keyId ? " You are signed in with it, and will be signed out." : "";
  return `Backends and consoles that use this key stop working within seconds.${own}`;
}

export function Keys() {
  const keys = usePages("keys");
  const [secret, setSecret] = useState();
  async function create({ name, use }) {
    const kind = use in PREFIXES ? { kind: use } : { kind: "api", role: use };
    const made = await call("POST", "keys", withoutBlanks({ name, ...kind })).finally(keys.reload);
    setSecret(made.key);
  }
  const columns = {
    Name: ({ id, name }) => html`${name ?? "Unnamed"} ${id === session.current.keyId && html`<${Badge} status="you" />`}
      <small class="quiet">${id}</small>`,
    Role: ({ kind, role }) => words(role ?? kind),
    Key: ({ kind, lastCharacters }) => html`<code>${PREFIXES[kind]}…${lastCharacters}</code>`,
    Created: ({ createdAt }) => moment(createdAt),
    Actions: (key) => html`<${Action} label="Revoke" title="Revoke ${key.name ?? key.id}?" look="small wary" isDangerous
      submit=${() => call("DELETE", `keys/${key.id}`).then(keys.reload)}
      effect=${() => revocationEffect(key)}
    />`,
  };
  return html`<${Heading} title="Keys" about="Give each person and backend their own key, so the audit log can tell them apart.">
      <${Action} label="New key" verb="Create key" look="primary" submit=${create}>
        <${Field} name="name" label="Name" placeholder="Box office" />
        <${Field} name="use" label="Role" options=${USES} />
      <//>
    <//>
    <${Card}><${PagedTable} from=${keys} columns=${columns} empty="No keys." /><//>
    <${SecretDialog} title="The new key" secret=${secret} close=${() => setSecret(null)} />`;
}
