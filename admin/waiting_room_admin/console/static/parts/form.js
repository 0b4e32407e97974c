// A form that keeps what was typed and marks the field at fault.
// The controls hold their own text, so nothing that is redrawn around them can change it.

import { createContext } from "preact";
import { useContext, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Problem } from "../lib/api.js";
import { html } from "../lib/html.js";
import { KINDS, readControl } from "../lib/kinds.js";
import { Prose } from "./basics.js";

const LARGEST_FILE_BYTES = 40 * 1024;
const FormState = createContext();

const textOf = (kind, value) => (value == null ? "" : KINDS[kind].show(value));
const controlsOf = (form) => [...form.querySelectorAll("[name]")];

/** A dot in a control's name nests its value, as a dot in the name of a fault does. */
function readForm(form) {
  const values = {};
  const faults = {};
  for (const control of controlsOf(form)) {
    const path = control.name.split(".");
    const parent = path.slice(0, -1).reduce((object, name) => (object[name] ??= {}), values);
    try {
      parent[path.at(-1)] = readControl(control);
    } catch (fault) {
      faults[control.name] = fault.message;
    }
  }
  return { values, faults };
}

/** Gives each of the service's faults to its control. What fits none is the form's own. */
function placeFaults(form, problem) {
  const faults = {};
  const others = problem.errors.length ? [] : [problem.message];
  for (const { field, message } of problem.errors) {
    const control = controlsOf(form).find((each) => `${field}.`.startsWith(`${each.name}.`));
    const inner = control ? field.slice(control.name.length + 1) : field;
    const where = /^\d+$/.test(inner) ? `Entry ${Number(inner) + 1}` : inner;
    const text = inLabels(form, inUnits(control, message));
    const sentence = where ? `${where}: ${text}` : text.charAt(0).toUpperCase() + text.slice(1);
    if (control) faults[control.name] ??= sentence;
    else others.push(sentence);
  }
  return { faults, general: others.join(" ") };
}

/** The service gives a limit in seconds, where the field takes units. */
const inUnits = (control, message) =>
  control?.dataset.kind === "duration" ? message.replace(/\d+$/, (seconds) => textOf("duration", Number(seconds))) : message;

/** The service says "must be after opensAt", where the form says "Opens". */
const inLabels = (form, message) =>
  message.replace(/\b[a-z]+[A-Z]\w+/g, (name) => {
    const label = controlsOf(form).find((control) => control.name === name)?.labels[0];
    return label ? `“${label.textContent}”` : name;
  });

export const faultIn = (field, message) =>
  new Problem({ status: 422, detail: message, errors: [{ field, message }] });

/** Drops nulls and empty objects at any depth, so that the service's defaults apply. */
export function withoutBlanks(value) {
  if (value?.constructor !== Object) return value;
  const kept = Object.entries(value)
    .map(([name, each]) => [name, withoutBlanks(each)])
    .filter(([, each]) => each != null && JSON.stringify(each) !== "{}");
  return Object.fromEntries(kept);
}

/**
 * Calls `submit(values, changes)`, where `changes` are the values edited since the last submission.
 * `effect(values, changes)` says what submitting would do, and `done` is shown afterwards.
 */
export function Form({ submit, verb, effect, done, cancel, isDangerous, isReadOnly, children }) {
  const form = useRef();
  const [edited] = useState(() => new Set());
  const [values, setValues] = useState({});
  const [{ faults = {}, general, isBusy, isDone }, setOutcome] = useState({});

  const changesIn = (all) => Object.fromEntries(Object.entries(all).filter(([name]) => edited.has(name)));
  const reread = () => setValues(readForm(form.current).values);
  useLayoutEffect(reread, []);

  useLayoutEffect(() => {
    const control = controlsOf(form.current).find(({ name }) => faults[name]);
    control?.closest("details")?.setAttribute("open", "");
    control?.focus();
  }, [Object.keys(faults).length > 0 && faults]);

  function onInput({ target }) {
    edited.add(target.name);
    reread();
    if (isDone) setOutcome({});
  }

  async function onSubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    const element = form.current;
    const typed = readForm(element);
    if (Object.keys(typed.faults).length) return setOutcome({ faults: typed.faults });
    const changes = changesIn(typed.values);
    setOutcome({ isBusy: true });
    try {
      await submit(typed.values, changes);
      // What was typed while the request was under way is still unsaved.
      const now = readForm(element).values;
      for (const name of Object.keys(changes)) {
        if (JSON.stringify(now[name]) === JSON.stringify(changes[name])) edited.delete(name);
      }
      setOutcome({ isDone: true });
    } catch (problem) {
      if (!(problem instanceof Problem)) throw problem;
      setOutcome(placeFaults(element, problem));
    }
  }

  const consequence = effect?.(values, changesIn(values));
  return html`<form ref=${form} novalidate autocomplete="off" onSubmit=${onSubmit} onInput=${onInput}>
    <${FormState.Provider} value=${{ faults, values, edited, reread }}>
      <fieldset disabled=${isReadOnly}>${children}</fieldset>
    <//>
    ${!isReadOnly &&
    html`<footer class="row">
      ${consequence && html`<p class="effect">${consequence}</p>`}
      ${general && html`<p class="notice bad" role="alert">${general}</p>`}
      <button class=${isDangerous ? "danger" : "primary"} aria-disabled=${isBusy}>${verb}</button>
      ${cancel && html`<button type="button" onClick=${cancel}>Cancel</button>`}
      <span class="done" role="status">${isDone && done}</span>
    </footer>`}
  </form>`;
}

/**
 * `kind` is one of KINDS or "checkbox"; `options`, a list of [value, text], makes it a choice.
 * `accept` adds a button that fills it from a file. `echo(value)` says how the text was understood.
 */
export function Field({ name, label, hint, kind = "text", value, options, accept, echo, ...rest }) {
  const id = useId();
  const { faults, values, edited, reread } = useContext(FormState);
  const [first] = useState(value);
  const followed = useRef(JSON.stringify(value));
  // Until it is edited, a field follows its value, which a colleague may change.
  useLayoutEffect(() => {
    if (followed.current === JSON.stringify(value) || edited.has(name)) return;
    followed.current = JSON.stringify(value);
    const control = document.getElementById(id);
    if (kind === "checkbox") control.checked = value;
    else control.value = textOf(kind, value);
    reread();
  });
  const fault = faults[name];
  const typed = name.split(".").reduce((object, part) => object?.[part], values);
  const shared = {
    id,
    name,
    "data-kind": kind,
    "aria-invalid": Boolean(fault),
    "aria-describedby": `${id}-notes`,
    ...rest,
  };
  return html`<div class="field ${kind}">
    <label for=${id}>${label}</label>
    <${Control} kind=${kind} first=${first} options=${options} shared=${shared} />
    ${accept && html`<${FileButton} label=${label} accept=${accept} fills=${id} />`}
    <div id="${id}-notes" class="notes">
      ${fault && html`<p class="fault">${fault}</p>`}
      ${echo && typed && html`<p class="echo">${echo(typed)}</p>`}
      ${hint && html`<p class="quiet"><${Prose} text=${hint} /></p>`}
    </div>
  </div>`;
}

function Control({ kind, first, options, shared }) {
  if (kind === "checkbox") return html`<input type="checkbox" defaultChecked=${first} ...${shared} />`;
  if (options) {
    return html`<select ...${shared}>
      ${options.map(
        ([value, text]) => html`<option value=${value} defaultSelected=${value === first}>${text}</option>`,
      )}
    </select>`;
  }
  const { rows, attributes } = KINDS[kind];
  const own = { defaultValue: textOf(kind, first), spellcheck: false };
  return html`<${rows ? "textarea" : "input"} rows=${rows} ...${own} ...${attributes} ...${shared} />`;
}

/** Hands the chosen file to `take(file)`, unless it is too large for a request. */
export function FilePicker({ label, accept, take }) {
  const [fault, setFault] = useState();
  async function onChange({ target }) {
    const [file] = target.files;
    if (!file) return;
    const isTooLarge = file.size > LARGEST_FILE_BYTES;
    setFault(isTooLarge && `${file.name} is larger than ${LARGEST_FILE_BYTES / 1024} KiB.`);
    if (!isTooLarge) await take(file);
  }
  return html`<input type="file" aria-label="${label}: choose a file" accept=${accept} onChange=${onChange} />
    ${fault && html`<p class="fault" role="alert">${fault}</p>`}`;
}

function FileButton({ fills, ...picker }) {
  const take = async (file) => (document.getElementById(fills).value = await file.text());
  return html`<${FilePicker} take=${take} ...${picker} />`;
}
