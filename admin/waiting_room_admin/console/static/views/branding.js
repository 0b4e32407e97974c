// How the waiting page looks, with a preview of each screen.

import { useState } from "preact/hooks";
import { call } from "../lib/api.js";
import { words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useResource } from "../lib/resource.js";
import { schemas } from "../lib/schemas.js";
import { Card, Choice, Empty, Heading, Loaded } from "../parts/basics.js";
import { Field, FilePicker, Form, withoutBlanks } from "../parts/form.js";

const languageNames = new Intl.DisplayNames("en", { type: "language" });
const LANGUAGES = schemas.languages.map((code) => [code, languageNames.of(code)]);
const SCREENS = schemas.wordedScreens.map((name) => [name, words(name)]);

const asDataUrl = (file) =>
  new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.readAsDataURL(file);
  });

function Logo({ logo, setLogo }) {
  return html`<div class="field">
    <b>Logo</b>
    ${logo &&
    html`<div class="row">
      <img class="logo" src=${logo} alt="The chosen logo" />
      <button type="button" class="small" onClick=${() => setLogo(null)}>Remove logo</button>
    </div>`}
    <${FilePicker} label="Logo" accept="image/*" take=${(file) => asDataUrl(file).then(setLogo)} />
    <p class="quiet notes">PNG, JPEG, GIF, WebP or SVG, of at most 40 KiB.</p>
  </div>`;
}

const Texts = ({ language, name, texts }) => html`<details>
  <summary>${name}${Object.keys(withoutBlanks(texts ?? {})).length > 0 && " (changed)"}</summary>
  ${SCREENS.map(([screen, label]) => html`<div class="fields">
    <${Field} name="texts.${language}.${screen}.title" label="${label}: title" value=${texts?.[screen]?.title} />
    <${Field} name="texts.${language}.${screen}.text" label="${label}: text" kind="paragraph" rows="1" value=${texts?.[screen]?.text} />
  </div>`)}
  <${Field} name="texts.${language}.footer" label="Footer" kind="paragraph" value=${texts?.footer} hint="Shown under every screen." />
</details>`;

function Editor({ saved, reload }) {
  const [logo, setLogo] = useState(saved.logo);
  const save = (values) => call("PUT", "branding", withoutBlanks({ ...values, logo })).then(reload);
  const swatch = (color) => html`<span class="swatch" style=${{ background: color.replace(/^#?/, "#") }} />`;
  return html`<${Form} verb="Save and preview" done="Saved. Visitors see it too." submit=${save}>
    <${Field} name="name" label="Organisation" value=${saved.name} hint="Shown above the queue's name." />
    <${Logo} logo=${logo} setLogo=${setLogo} />
    <div class="fields">
      <${Field} name="colors.primary" label="Backdrop colour" value=${saved.colors.primary} echo=${swatch} hint="Such as #0b3d91." />
      <${Field} name="colors.accent" label="Accent colour" value=${saved.colors.accent} echo=${swatch} hint="For the progress bar and buttons." />
    </div>
    <div>
      <h2>Your own words</h2>
      <p class="quiet">What you leave empty keeps the built-in text.</p>
      ${[["default", "Every language"], ...LANGUAGES].map(
        ([language, name]) => html`<${Texts} language=${language} name=${name} texts=${saved.texts[language]} />`,
      )}
    </div>
  <//>`;
}

function Preview({ savedAt }) {
  const overview = useResource("overview?limit=1");
  const [screen, setScreen] = useState("waiting");
  const [lang, setLanguage] = useState("en");
  const actions = html`<${Choice} label="Screen" value=${screen} options=${SCREENS} choose=${setScreen} />
    <${Choice} label="Language" value=${lang} options=${LANGUAGES} choose=${setLanguage} />`;
  const preview = screen.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  const show = ({ data: [newest] }) =>
    newest
      ? html`<iframe key=${savedAt?.getTime()} title="The waiting page" src="wait/${newest.queue.id}?${new URLSearchParams({ preview, lang })}" />`
      : html`<${Empty}>Create a queue to see its waiting page here.<//>`;
  return html`<${Card} title="Preview" actions=${actions}><${Loaded} from=${overview}>${show}<//><//>`;
}

export function Branding() {
  const branding = useResource("branding");
  return html`<${Heading} title="Branding" about="How the waiting page looks, for all of your queues." />
    <div class="halves">
      <${Card}><${Loaded} from=${branding}>${(saved) => html`<${Editor} saved=${saved} reload=${branding.reload} />`}<//><//>
      <${Preview} savedAt=${branding.readAt} />
    </div>`;
}
