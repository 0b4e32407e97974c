// Why a ticket ended, in words that can be passed on to the visitor.

const EXPLANATIONS = {
  "completed": "The session was given back, by the site or by the visitor.",
  "cancelled left": "The visitor left, on this device or another.",
  "cancelled revoked": "The ticket was revoked by staff or by your backend, or the person's data was erased.",
  "cancelled superseded": "The person had joined again. The newer ticket has the better place.",
  "cancelled sold_out": "The queue was closed as sold out before their turn.",
  "cancelled": "The queue was closed before their turn.",
  "expired abandoned": "The waiting page or app was closed, or offline, for too long.",
  "expired timeout": "The longest wait passed before their turn.",
  "session_expired unclaimed": "Their turn came, but they did not reach the site in time.",
  "session_expired idle": "The site saw nothing of them for too long.",
  "session_expired timeout": "The purchase window ran out.",
};

export const explain = (status, reason) =>
  EXPLANATIONS[`${status} ${reason}`] ?? EXPLANATIONS[status];
