// Which key changed what.

import { moment } from "../lib/format.js";
import { html } from "../lib/html.js";
import { usePages } from "../lib/resource.js";
import { Card, Heading, PagedTable } from "../parts/basics.js";

const COLUMNS = {
  When: ({ at }) => moment(at),
  Who: ({ keyId, keyName }) => keyName ?? keyId ?? "The command line",
  What: ({ action, target }) => html`${action}<small class="quiet">${target}</small>`,
  Changes: ({ changes }) => Object.keys(changes ?? {}).length > 0 && html`<code>${JSON.stringify(changes)}</code>`,
};

export function Audit() {
  const log = usePages("audit", { order: "newest", limit: 50 }, { everyMs: 5000 });
  return html`<${Heading} title="Audit log" about="Which key changed what, newest first." />
    <${Card}><${PagedTable} from=${log} columns=${COLUMNS} empty="Nothing has been changed yet." /><//>`;
}
