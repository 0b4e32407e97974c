// Settings that suit the usual reasons for a queue. Each frees the slot of someone who has gone.

/** @type {Record<string, {title: string, about: string, settings: Record<string, unknown>}>} */
export const STARTING_POINTS = {
  site: {
    title: "Protect a site all year",
    about: "Nobody sees a line until the site is full.",
    settings: { alwaysOn: true, claimTtlSeconds: 120, sessionIdleSeconds: 300 },
  },
  sale: {
    title: "An on-sale",
    about: "Everyone lines up, and has 15 minutes to buy.",
    // The idle limit must outlast a visit to a payment provider.
    settings: {
      sessionTtlSeconds: 900,
      claimTtlSeconds: 180,
      sessionIdleSeconds: 600,
      maxExtensionSeconds: 600,
    },
  },
  desk: {
    title: "A help desk",
    about: "Staff call the next person to a desk.",
    // Nothing claims a session at a desk, so a claim limit would end every visit.
    settings: {
      mode: "operator",
      sessionTtlSeconds: 1800,
      abandonAfterSeconds: 3600,
      ticketTtlSeconds: 43_200,
    },
  },
};
