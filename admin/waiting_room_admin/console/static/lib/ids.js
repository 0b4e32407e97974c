// How ids are laid out. A ticket's holds its queue's.

const TICKET_ID = /(?<![\w-])t[0-9a-f]{16}[\w-]{16}(?![\w-])/;

export const ticketIdIn = (text) => TICKET_ID.exec(text)?.[0];
export const isTicketId = (text) => ticketIdIn(text) === text;
export const isQueueId = (text) => /^q[0-9a-f]{16}$/.test(text);
export const queueIdOf = (ticketId) => `q${ticketId.slice(1, 17)}`;
