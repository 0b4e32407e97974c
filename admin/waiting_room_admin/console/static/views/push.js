// The tenant's credentials at each push provider.

import { call } from "../lib/api.js";
import { moment } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useResource } from "../lib/resource.js";
import { Card, Empty, Facts, Heading, Loaded } from "../parts/basics.js";
import { Action } from "../parts/dialog.js";
import { Field } from "../parts/form.js";

function Account({ path, title, about, factsOf, fieldsOf }) {
  const account = useResource(path, { absent: null });
  const saved = account.data;
  const actions = html`
    ${saved !== undefined &&
    html`<${Action} label=${saved ? "Replace" : "Set up"} title=${title} verb="Save" look=${saved ? "" : "primary"}
      submit=${(values) => call("PUT", path, values).then(account.reload)}
    >${fieldsOf(saved)}<//>`}
    ${saved &&
    html`<${Action} label="Remove" title="Remove these credentials?" look="wary" isDangerous
      submit=${() => call("DELETE", path).then(account.reload)}
      effect=${() => "These pushes will be skipped, and such a device no longer holds its visitor's place."}
    />`}`;
  const show = () =>
    saved
      ? html`<${Facts} facts=${{ ...factsOf(saved), Saved: moment(saved.updatedAt) }} />`
      : html`<${Empty}>Not set up.<//>`;
  return html`<${Card} ...${{ title, about, actions }}><${Loaded} from=${account}>${show}<//><//>`;
}

const FCM = {
  path: "push/fcm",
  title: "Firebase Cloud Messaging",
  about: "For Android, and for iOS apps that use Firebase.",
  factsOf: (saved) => ({ Project: saved.projectId, "Service account": saved.clientEmail }),
  fieldsOf: () => html`<${Field} name="serviceAccount" label="Service account" kind="json" required accept=".json"
    hint="The file from Firebase's Project settings, Service accounts, Generate new private key."
  />`,
};

const APNS = {
  path: "push/apns",
  title: "Apple Push Notification service",
  about: "For iOS apps that register with Apple directly.",
  factsOf: (saved) => ({
    "Key id": saved.keyId,
    "Team id": saved.teamId,
    "Bundle id": saved.topic,
    Environment: saved.sandbox ? "Sandbox" : "Production",
  }),
  fieldsOf: (saved) => html`
    <${Field} name="key" label="Key" kind="paragraph" required accept=".p8" hint="The AuthKey_….p8 file from Apple." />
    <${Field} name="keyId" label="Key id" required value=${saved?.keyId} />
    <${Field} name="teamId" label="Team id" required value=${saved?.teamId} />
    <${Field} name="topic" label="Bundle id" required value=${saved?.topic} />
    <${Field} name="sandbox" label="Sandbox, for development builds" kind="checkbox" value=${saved?.sandbox} />`,
};

export const Push = () => html`
  <${Heading} title="Push" about="Tell visitors that it is their turn, also while the app is closed. Private keys are never shown again." />
  <${Account} ...${FCM} />
  <${Account} ...${APNS} />`;
