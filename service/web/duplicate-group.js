// One group of duplicates: its members, and what can be done with it.
import { ifWritable } from "./access.js";
import { facts } from "./details.js";
import { button, count, digits, h } from "./dom.js";
import { confirmRemoval, post, tellRemoved } from "./duplicate-actions.js";
import { sideBySide } from "./duplicate-viewer.js";
import { card, fields } from "./pictures.js";

const CARDS_AT_A_TIME = 24;

export function space(bytes) {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${(bytes / 1e6).toFixed(1)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}

export function groupPanel(group, refresh, signal) {
  const members = group.images.map((image, place) => ({ ...image, ...group.members[place] }));
  const [keeper] = members;
  const others = members.filter(({ keep }) => !keep);
  const keptCount = members.length - others.length;
  const kept = keptCount === 1 ? keeper.name : count(keptCount, "file");
  const ids = (chosen) => chosen.map(({ id }) => id);

  /** A refusal means that the group has changed, so it is loaded again either way. */
  async function decide(action, json) {
    try {
      return await post(action, json);
    } finally {
      await refresh();
    }
  }
  const choose = (member) => decide("keeper", { id: member.id });
  const setApart = (member) =>
    decide("dismiss", { images: [member.id], others: ids(members.filter((m) => m !== member)) });

  function removeOthers() {
    confirmRemoval(
      `Keep ${kept}, and remove ${count(others.length, "other")}?`,
      async () => {
        const removed = [];
        for (const id of new Set(others.map(({ replaced_by }) => replaced_by))) {
          const copies = ids(others.filter(({ replaced_by }) => replaced_by === id));
          removed.push(...(await decide("remove", { keeper: id, copies })).ids);
        }
        return () => tellRemoved({ ids: removed, skipped: [] }, refresh);
      },
      others
        .filter(({ holds }) => holds.length)
        .map(({ name, holds }) => `${name} has ${holds.join(" and ")}, which the keeper lacks.`),
    );
  }

  function memberCard(member) {
    const onclick = () => sideBySide(members, member, choose);
    const canLeave = members.length > 2;
    return card(
      member,
      { action: "Compare", onclick, signal },
      member.keep && h("span.badge", "Keep"),
      h(".fields", facts(member)),
      fields(member),
      remarks(member, members).map((text) => h(".soft", text)),
      ifWritable(
        h(
          ".row",
          member !== keeper &&
            named(member.keep ? "Make it the keeper" : "Keep this one", member, choose),
          canLeave && named("Not a duplicate", member, setApart),
        ),
      ),
    );
  }

  return h(
    "section.panel.stack.duplicates",
    { tabindex: -1 },
    h("h2", heading(group)),
    h("p.soft", `Keep ${keeper.name}. ${group.reason} ${gain(group)}`),
    cards(members, memberCard),
    h(
      ".row",
      button("Compare", () => sideBySide(members, members[1], choose)),
      ifWritable(
        button("Not duplicates", () => decide("dismiss", { images: ids(members) })),
        others.length > 0 &&
          button(`Remove ${count(others.length, "other")}`, removeOthers, ".primary"),
      ),
    ),
  );
}

function heading({ kind, images, raw_and_jpeg, score }) {
  if (kind === "identical") return `${digits(images.length)} identical files`;
  if (raw_and_jpeg && images.length === 2) return "A RAW file and its JPEG";
  return `${digits(images.length)} near-copies · score ${score.toFixed(3)}`;
}

const gain = (group) => (group.bytes_to_gain ? `${space(group.bytes_to_gain)} to gain.` : "");

function remarks(member, members) {
  const twin = members.find(({ id }) => id === member.same_bytes_as);
  const areAllTwins = members.every(({ sha256 }) => sha256 === member.sha256);
  return [
    member.raw && "RAW",
    member.reason,
    member.drawbacks.join(", "),
    twin && !areAllTwins && `The same bytes as ${twin.name}`,
    ...member.links.map((name) => `The same file as ${name}`),
  ].filter(Boolean);
}

function named(label, member, action) {
  const element = button(label, () => action(member), ".link");
  element.ariaLabel = `${label}: ${member.name}`;
  return element;
}

/** The first few, and a button for more. */
function cards(members, memberCard) {
  const list = h("ul.grid");
  const more = button("", addSome, ".link.repeats");
  function addSome() {
    const shown = list.children.length;
    const amount = Math.max(CARDS_AT_A_TIME, shown);
    list.append(...members.slice(shown, shown + amount).map(memberCard));
    const left = members.length - list.children.length;
    more.textContent = `Show more (${digits(left)} left)`;
    more.hidden = left === 0;
  }
  addSome();
  return [list, more];
}
