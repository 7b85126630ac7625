// What a shopper would want to know of an item: its title, as a link, its price and its stock.
import { h } from "./dom.js";

export function itemSummary(item) {
  const title = item.title || item.id;
  const price = priceOf(item);
  const isSoldOut = item.in_stock === false;
  // The address is a feed's text, and so could be a script.
  const link = /^https?:\/\//i.test(item.url ?? "") && {
    href: item.url,
    target: "_blank",
    rel: "noopener noreferrer",
  };
  return [
    h(link ? "a.item-title" : ".item-title", { title, ...link }, title),
    (Boolean(price) || isSoldOut) &&
      h(".item-price", price, isSoldOut && h("span.tag.caution", "Out of stock")),
  ];
}

/** Such as "€12.50", or an empty text. */
export function priceOf({ price, currency }) {
  if (price == null) return "";
  if (/^[A-Z]{3}$/.test(currency))
    return price.toLocaleString("en", { style: "currency", currency });
  const amount = price.toLocaleString("en", { minimumFractionDigits: 2 });
  return /^[$£€¥]$/.test(currency) ? currency + amount : `${amount} ${currency ?? ""}`.trim();
}
