// The page for when the service cannot be asked for one of its own.

/**
 * The title, the text, the link, and the text for a form, as in the service's guard.po.
 * @type {Record<string, string[]>}
 */
const TEXTS = {
  en: [
    "We'll be right back",
    "We cannot let you in just now. This page tries again by itself.",
    "Try again",
    "Your form was not sent. Reload this page in a moment to send it again.",
  ],
  de: [
    "Wir sind gleich wieder da",
    "Wir können Sie gerade nicht einlassen. Diese Seite versucht es von selbst erneut.",
    "Erneut versuchen",
    "Ihr Formular wurde nicht gesendet. Laden Sie diese Seite gleich neu, um es erneut zu senden.",
  ],
  es: [
    "Volvemos enseguida",
    "Ahora mismo no podemos dejarte entrar. Esta página lo volverá a intentar sola.",
    "Reintentar",
    "Tu formulario no se ha enviado. Recarga esta página en un momento para enviarlo de nuevo.",
  ],
  fr: [
    "Nous revenons tout de suite",
    "Nous ne pouvons pas vous faire entrer pour l’instant. Cette page réessaie toute seule.",
    "Réessayer",
    "Votre formulaire n’a pas été envoyé. Rechargez cette page dans un instant pour le renvoyer.",
  ],
  hr: [
    "Vraćamo se uskoro",
    "Trenutačno vas ne možemo pustiti. Ova će stranica sama pokušati ponovno.",
    "Pokušaj ponovno",
    "Vaš obrazac nije poslan. Za koji trenutak osvježite ovu stranicu da biste ga ponovno poslali.",
  ],
};

// At an address with a fragment, a refresh only scrolls.
const RETRY = `<meta http-equiv="refresh" content="5">
<script>if (location.href.includes("#")) setTimeout(() => location.reload(), 5000)</script>
`;

/** @param {string} acceptLanguage */
function negotiate(acceptLanguage) {
  let [best, bestWeight] = ["en", 0];
  for (const range of acceptLanguage.toLowerCase().split(",")) {
    const [, language = "", weight = 1] =
      /^([a-z]+)(?:[-_][\w-]*)?\s*(?:;\s*q=([01](?:\.\d*)?))?$/.exec(range.trim()) ?? [];
    if (Object.hasOwn(TEXTS, language) && Number(weight) > bestWeight) {
      [best, bestWeight] = [language, Number(weight)];
    }
  }
  return best;
}

/**
 * @param {string} acceptLanguage
 * @param {boolean} isForm Its page does not retry, since that would be a GET without the fields.
 */
export function outagePage(acceptLanguage, isForm) {
  const language = negotiate(acceptLanguage);
  const [title, text, link, formText] = TEXTS[language];
  const rest = isForm ? `<p>${formText}</p>` : `<p>${text}</p><p><a href="">${link}</a></p>`;
  return `<!doctype html>
<html lang="${language}">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
${isForm ? "" : RETRY}<title>${title}</title>
<style>
:root { color-scheme: light dark; font: 1.125rem/1.5 system-ui, sans-serif }
main { max-width: 28rem; margin: 15vh auto 0; padding: 0 1rem }
h1 { font-size: 1.5rem; line-height: 1.2 }
</style>
<main><h1>${title}</h1>${rest}</main>
</html>
`;
}
