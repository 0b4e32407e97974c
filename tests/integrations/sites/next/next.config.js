export default {
  // Next.js itself is a link to another folder.
  turbopack: { root: "/" },
  // The check for upgrades would call a registry.
  experimental: { agentUpgrade: false, cpus: 1, turbopackMinify: false },
};
