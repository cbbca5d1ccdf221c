// Builds and updates elements. Strings only ever become text nodes and attribute values, never markup.

/**
 * @param {Child} child
 * @returns {(Node|string)[]}
 */
function flatten(child) {
    return Array.isArray(child) ? child.flatMap(flatten) : child ? [child] : [];
}

/** @type {(element: Element, attributes: Attributes, children: Child) => Element} */
function fill(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes))
        if (value !== false && value !== null && value !== undefined)
            element.setAttribute(name, String(value));
    for (const child of flatten(children))
        element.append(child);
    return element;
}

/**
 * An element from a tag with classes, such as 'p.hint'. Children that are false or empty are left out.
 * @param {string} selector
 * @param {Child} [children]
 * @param {Attributes} [attributes]
 */
export function h(selector, children, attributes) {
    const [tag, ...classes] = selector.split('.');
    return fill(document.createElement(tag), {class: classes.join(' ') || null, ...attributes}, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child} [children]
 */
export function svg(tag, attributes, children) {
    return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Node} node */
function identity(node) {
    return node instanceof Element ? `${node.nodeName} ${node.getAttribute('data-key')}` : node.nodeName;
}

/** @type {(shown: Node, wanted: Node) => void} */
function patchNode(shown, wanted) {
    if (shown.isEqualNode(wanted))
        return;
    if (!(shown instanceof Element && wanted instanceof Element)) {
        shown.nodeValue = wanted.nodeValue;
        return;
    }
    for (const name of shown.getAttributeNames().filter(name => !wanted.hasAttribute(name)))
        shown.removeAttribute(name);
    for (const {name, value} of Array.from(wanted.attributes))
        shown.setAttribute(name, value);
    patchChildren(shown, wanted);
}

/** @type {(shown: Element, wanted: Element) => void} */
function patchChildren(shown, wanted) {
    /** @type {Map<string, ChildNode[]>} */
    const spare = new Map();
    for (const node of shown.childNodes)
        spare.set(identity(node), [...spare.get(identity(node)) || [], node]);
    const pairs = Array.from(wanted.childNodes, node => [spare.get(identity(node))?.shift() || node, node]);
    for (const node of Array.from(spare.values()).flat())
        node.remove();
    pairs.forEach(([kept, node], index) => {
        patchNode(kept, node);
        if (shown.childNodes[index] !== kept)
            shown.insertBefore(kept, shown.childNodes[index] || null);
    });
}

/**
 * Changes only what differs, so that focus and selected text outlast a refresh. `data-key` follows a row that moves.
 * @type {(parent: Element, content: Child) => void}
 */
export function patch(parent, content) {
    const focused = document.activeElement;
    patchChildren(parent, h('div', content));
    if (focused instanceof HTMLElement && focused !== document.activeElement)
        focused.focus({preventScroll: true});
}
