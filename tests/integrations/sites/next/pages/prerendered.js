// Next.js lets shared caches keep such a page for a year.

export const getStaticProps = () => ({ props: {} });

export default function Page() {
  return "Prerendered";
}
