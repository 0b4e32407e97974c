// What to put in front of a site, with this queue's values filled in.

// @ts-expect-error: the page's import map resolves it.
import { useState } from "preact/hooks";
import { create, may, waitingPage } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useResource } from "../lib/resource.js";
import { schemas } from "../lib/schemas.js";
import { Card, Choice, Copyable, Prose } from "../parts/basics.js";
import { Action } from "../parts/dialog.js";

/** @typedef {{id: string, name: string, alwaysOn: boolean, allowedOrigins: string[]}} Queue */

const SAMPLE_ADDRESS = "127.0.0.1:8080";
const WARNED_FOR_MS = 600_000;
const YOURS = "Check each line that is marked `yours`.";

/** @type {Record<string, {label: string, where: string, isProxy?: boolean}>} */
const GUARDS = {
  nginx: {
    label: "nginx",
    where: `Save this in \`conf.d/\`, and copy the folder \`integrations/proxies/nginx/waiting-room\` next to \`nginx.conf\`. ${YOURS}`,
    isProxy: true,
  },
  caddy: { label: "Caddy", where: `Put this in your \`Caddyfile\`. ${YOURS}`, isProxy: true },
  traefik: { label: "Traefik", where: `Give this to the file provider. ${YOURS}`, isProxy: true },
  python: { label: "Python", where: "Add this to a Starlette or FastAPI application." },
  node: { label: "Node", where: "Add this to an Express application, before its routes." },
  symfony: {
    label: "Symfony",
    where: "Put this in `config/services.yaml`, and `#[RequireSession]` on your controllers.",
  },
};

/**
 * @param {string} guard
 * @param {Queue} queue
 * @param {string | undefined} siteKey
 */
function linesFor(guard, queue, siteKey) {
  const service = new URL("..", waitingPage(queue.id));
  /** @type {string} */
  let lines = schemas.recipes[guard].replaceAll("q0123456789abcdef", queue.id);
  if (!GUARDS[guard].isProxy) {
    lines = lines.replaceAll(`http://${SAMPLE_ADDRESS}`, service.href.replace(/\/$/, ""));
  } else if (service.protocol === "http:" && service.pathname === "/") {
    // The recipes speak plain HTTP, which an address behind TLS or under a path does not.
    lines = lines.replaceAll(SAMPLE_ADDRESS, `${service.hostname}:${service.port || 80}`);
  }
  return siteKey ? lines.replaceAll(/wr_site_\w+/g, siteKey) : lines;
}

/** @param {{queue: Queue}} properties */
export function GuardWarnings({ queue }) {
  const { data } = useResource(queue.alwaysOn && `queues/${queue.id}/gate`, { everyMs: 10_000 });
  return [
    [data?.askedWithoutSiteKeyAt, "with no valid site key"],
    [data?.askedWithSubjectAt, "with a subject pin"],
  ].map(
    ([at, how]) =>
      Date.now() - Date.parse(at) < WARNED_FOR_MS &&
      html`<p class="notice warn" role="status">
        A guard asked ${how} at ${moment(at)}. Its visitors go through the line even when there is
        room. <a href="#/queue/${queue.id}/guard">See how to set it up.</a>
      </p>`,
  );
}

/** @param {{queue: Queue, query: URLSearchParams}} properties */
export function Guard({ queue, query }) {
  const [siteKey, setSiteKey] = useState();
  const guard = Object.keys(GUARDS).find((name) => name === query.get("with")) ?? "nginx";
  const choice = html`<${Choice}
    label="Guard"
    value=${guard}
    options=${Object.entries(GUARDS).map(([name, { label }]) => [name, label])}
    choose=${(/** @type {string} */ name) => location.replace(`#/queue/${queue.id}/guard?with=${name}`)}
  />`;
  async function makeKey() {
    setSiteKey((await create("keys", { kind: "site", name: `Guard of ${queue.id}` })).key);
  }
  const newKey = html`<${Action} label="New site key" verb="Create key" submit=${makeKey}
    effect=${() => "The key is filled into these lines, and is not shown again once you leave."}
  />`;
  const keyAdvice = may("admin") ? newKey : "An admin can make one.";

  return html`<${Card} title="Guard your site" actions=${choice}
    about=${html`<${Prose} text=${GUARDS[guard].where} />`}
  >
    ${
      queue.allowedOrigins.length === 0 &&
      html`<p class="notice warn">
        Add your site to <a href="#/queue/${queue.id}/settings">the allowed origins</a> first, or the
        waiting page cannot bring anyone back to it.
      </p>`
    }
    ${
      queue.alwaysOn &&
      !siteKey &&
      html`<div class="notice row">Visitors enter unseen only if the guard has a site key. ${keyAdvice}</div>`
    }
    <div class="recipe"><${Copyable} key=${guard + siteKey} text=${linesFor(guard, queue, siteKey)} /></div>
  <//>`;
}
