// Gives the tab the tenant's logo. A link to it would cost a second request.

const SIZE = 64;

export function useLogoAsIcon() {
  const logo = document.querySelector("img.logo");
  if (!(logo instanceof HTMLImageElement)) return;
  const draw = () => {
    const canvas = Object.assign(document.createElement("canvas"), { width: SIZE, height: SIZE });
    // An SVG may have no size of its own.
    const [width, height] = [logo.naturalWidth || SIZE, logo.naturalHeight || SIZE];
    const [across, down] = [width, height].map((side) => (SIZE * side) / Math.max(width, height));
    canvas.getContext("2d")?.drawImage(logo, (SIZE - across) / 2, (SIZE - down) / 2, across, down);
    document.querySelector("link[rel=icon]")?.setAttribute("href", canvas.toDataURL());
  };
  // The page does as well without.
  logo
    .decode()
    .then(draw)
    .catch(() => {});
}
