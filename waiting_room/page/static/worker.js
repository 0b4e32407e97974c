// The service worker. It shows a push and leads a tap to the ticket, and handles no request.

/** @type {any} The page's types know no worker. */
const worker = self;
const page = new URL(worker.registration.scope).pathname.replace(/\/$/, "");

worker.addEventListener("install", () => worker.skipWaiting());

worker.addEventListener("push", (/** @type {any} */ event) => {
  const { title, body, lang, data } = event.data.json();
  const options = { body, lang, data, tag: data.ticketId ?? data.type, renotify: true };
  const requireInteraction = data.type === "admitted";
  event.waitUntil(worker.registration.showNotification(title, { ...options, requireInteraction }));
});

worker.addEventListener("notificationclick", (/** @type {any} */ event) => {
  event.notification.close();
  event.waitUntil(show(event.notification.data.link));
});

/** @param {string | undefined} link */
async function show(link) {
  for (const tab of await worker.clients.matchAll({ type: "window", includeUncontrolled: true })) {
    if (new URL(tab.url).pathname === page) return tab.focus();
  }
  // The worker was registered with the page's own query, which holds the way back to the site.
  return worker.clients.openWindow(
    page + location.search + new URL(link ?? "", location.href).hash,
  );
}
