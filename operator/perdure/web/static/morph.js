// Makes one tree like another while touching as little as it can, so that focus, selection, scrolling, open sections
// and half-typed text all survive.

const isAlike = (old, fresh) => old.nodeName === fresh.nodeName && old.id === fresh.id;
const isTheUsers = (element, name) => name === "open" && ["DETAILS", "DIALOG"].includes(element.nodeName);

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-kept")) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isTheUsers(old, name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const isFollowing = old !== document.activeElement || !location.search.includes("at=");
  if (old.type === "range" && isFollowing && !old.matches(":active")) old.value = fresh.getAttribute("value");
  morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map((child) => child.id));
  let cursor = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    let match = cursor;
    // What has an id is looked for further on. Nothing else may pass over an element that is still wanted.
    while (match && !isAlike(match, child)) {
      const mayPass = child.id || (child.nodeType === Node.ELEMENT_NODE && !(match.id && wanted.has(match.id)));
      match = mayPass ? match.nextSibling : null;
    }
    if (!match) {
      old.insertBefore(child, cursor);
      continue;
    }
    while (cursor !== match) cursor = removed(cursor);
    morph(match, child);
    cursor = match.nextSibling;
  }
  while (cursor) cursor = removed(cursor);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}
