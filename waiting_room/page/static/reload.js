// Asks again for a page that could not be served. A Refresh header would not do: for an address
// with a fragment, such as one that hands over a ticket, it only scrolls.

setTimeout(() => location.reload(), 3000 + 7000 * Math.random());
