import { shopPage } from "../../shop.js";

const page = (request) => shopPage(request, request.headers.get("x-waiting-room-ticket") || null);

export { page as GET, page as OPTIONS, page as POST };
